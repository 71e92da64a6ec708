/** Beginnings that name one routine job, whatever arguments follow. */
const routines = [
	/^(npm|pnpm|yarn|bun) (test|run \w[\w:.-]*)/,
	/^(pnpm|yarn) (build|lint|typecheck)/,
	/^((npx|bunx|pnpm exec|pnpm|yarn) )?(tsc|vitest|jest|mocha|eslint|prettier|biome|playwright test)/,
	/^((uv|poetry) run )?(python3? -m )?(pytest|unittest|mypy|ruff|black|flake8)/,
	/^(node|deno) (--test|test)/,
	/^(node|python3?|ruby) \w[\w./-]*\.(m?[jt]s|cjs|py|rb)/,
	/^(cargo|go|dotnet|swift|mix) (build|test|check|clippy|fmt|vet)/,
	/^(make|just|mvn|gradle|\.\/gradlew) \w[\w:.-]*/,
	/^git (add|commit)/,
];

/** The pattern that "always" adds: a routine job with any arguments, or else this very command, if it never varies. */
export function patternFor(source: string, varies: boolean): string | undefined {
	const routine = routines
		.map(expression => expression.exec(source)?.[0])
		.find(start => start && `${source} `.startsWith(`${start} `));
	if (routine) return `${routine} *`;
	return varies ? undefined : source.replaceAll('*', '\\*');
}
