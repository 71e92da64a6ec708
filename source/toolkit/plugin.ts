import type {ResultMessage} from '../base/messages.ts';

/** A call whose arguments the tool has accepted. */
export type InterceptedCall = {id: string; name: string; args: unknown};

/** `permission` can spare a call its question, or force one. Nothing lifts a deny rule or plan mode. */
export type Steer = {
	args?: Record<string, unknown>;
	permission?: 'allow' | 'ask';
	reason?: string;
	/** Added to the result, for the model. */
	note?: string;
};

/** Has a say in each of the model's calls. */
export type CallInterceptor = {
	/** Throws to block the call. */
	beforeCall?(call: InterceptedCall, signal: AbortSignal): Promise<Steer | undefined>;
	/** Runs after a call that succeeded, inside its checkpoint. What it gives is added to the result, for the model. */
	afterCall?(
		call: InterceptedCall,
		output: Pick<ResultMessage, 'text' | 'ran'>,
		signal: AbortSignal,
	): Promise<string | undefined>;
};
