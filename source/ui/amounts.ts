export function duration(milliseconds: number): string {
	const seconds = Math.round(milliseconds / 1000);
	return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

export function tokens(amount: number): string {
	if (amount >= 999_500) return `${Number((amount / 1e6).toFixed(2))}M`;
	return amount < 1000 ? String(amount) : `${(amount / 1000).toFixed(amount < 100_000 ? 1 : 0)}k`;
}

export function dollars(amount: number): string {
	return `$${amount.toFixed(amount < 0.1 ? 4 : 2)}`;
}
