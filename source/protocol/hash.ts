export function sha256(data: string | Uint8Array): string {
	// Loaded on first use: a plain question and answer never needs it.
	return process.getBuiltinModule('node:crypto').createHash('sha256').update(data).digest('hex');
}
