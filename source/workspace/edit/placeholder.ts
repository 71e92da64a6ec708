const comment = /^\s*(?:\/\/|#|\/\*|\*|<!--|--|;|\{\/\*|\(|\[|\.\.\. |…)/;
const standIn =
	/\b(?:rest|remainder) of (?:the )?(?:\w+ )?(?:file|code|class|function|module|implementation|content|methods|lines|document)|\b(?:existing|remaining|other|previous|original|more|everything)\b.{0,40}(?:\.\.\.|…|\b(?:here|omitted|as before|as is)\b)|\b(?:unchanged|same as before|(?:stays?|remains?) the same|for brevity)\b|(?:\.\.\.|…).{0,10}\b(?:rest|existing|remaining)\b|^\W*(?:\/\/|#|\/\*|<!--)\s*(?:\.\.\.|…)\W*$/i;
const smallestLoss = 4;

/** Refuses a change that drops lines and leaves a remark standing in for them. */
export function assertNoPlaceholder(
	{added, removed}: {added: number; removed: number},
	before: string[],
	after: string[],
): void {
	if (removed - added < smallestLoss) return;
	const suspects = after.filter(line => line.length < 200 && comment.test(line) && standIn.test(line));
	const known = new Set(suspects.length > 0 ? before.map(line => line.trim()) : []);
	const remark = suspects.find(line => !known.has(line.trim()));
	if (!remark) return;
	throw new Error(
		`This would delete ${removed} lines and leave "${remark.trim()}" in their place. Nothing was written. ` +
			'Give the full text, or use edit_file on just the lines that change. If the deletion is meant, leave that remark out.',
	);
}
