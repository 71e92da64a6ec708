export {type OpenApproval, useApproval} from './useApproval.ts';
export {type ChatState, useChat} from './useChat.ts';
export {useEvents} from './useEvents.ts';
export {useToolExecutor} from './useToolExecutor.ts';
