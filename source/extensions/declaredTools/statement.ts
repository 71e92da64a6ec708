export type Statement = {
	text: string;
	values: unknown[];
	readOnly: boolean;
	/** How many characters of rows are wanted. */
	room: number;
	seconds: number;
};

/** `rows` are JSON texts. */
export type Outcome = {rows: string[]; isCut: boolean; changed: number};
