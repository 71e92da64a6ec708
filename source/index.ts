export {type Assistant, assemble} from './assistant/assistant.ts';
export {runTurn, type TurnReport} from './assistant/turn.ts';
export {type Briefing, Chat, type ChatOptions} from './chat/chat.ts';
export {connect} from './model/connect.ts';
export type {ChatEvent} from './protocol/events.ts';
export type {Answer, Call, Display, Message, Prompt, ResultMessage} from './protocol/messages.ts';
export {loadSettings, type Overrides, type Settings} from './settings/settings.ts';
export {createNamedTool, type Effect, type ToolContext, type ToolDefinition, toolOutput} from './toolkit/tool.ts';
