/** What `-m local` runs. Cheap to import: a set-up screen shows it before anything is chosen. */
export const defaultLocalModel = {
	name: 'Qwen3 4B Instruct',
	source: 'unsloth/Qwen3-4B-Instruct-2507-GGUF:Qwen3-4B-Instruct-2507-Q4_K_M.gguf',
	/** The weights and the engine together. */
	downloadSize: '2.5 GB',
};
