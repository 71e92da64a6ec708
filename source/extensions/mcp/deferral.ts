import * as z from 'zod/mini';
import {count, oneLine} from '../../base/text.ts';
import {estimateTokens, fitTokens, tokensOf} from '../../base/tokens.ts';
import {createNamedTool, type ToolDefinition, type ToolOutput, toolOutput} from '../../toolkit/tool.ts';
import type {PluginContext} from '../extension.ts';
import {category} from './tools.ts';

const finderName = 'find_tools';
const maxBudget = 5000;
const shareOfWindow = 0.1;
const tokensForServerNames = 120;
const maxLoaded = 5;
const maxNamed = 30;

/** Lower case and without a plural's `s`, split at punctuation and at camel case. */
function wordsOf(text: string): string[] {
	const words = text
		.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
		.toLowerCase()
		.match(/[\p{L}\p{N}]+/gu);
	return (words ?? []).map(word => word.replace(/(?<=...)s$/, ''));
}

/** The best matches first. A word counts for more in a name than in a description, and for more the rarer it is. */
function ranked(tools: ToolDefinition[], query: string): ToolDefinition[] {
	const asked = query.split(/[\s,:]+/);
	const named = tools.filter(tool => asked.includes(tool.name));
	if (named.length > 0) return named;
	const scored = tools.map(tool => ({tool, name: wordsOf(tool.name), about: wordsOf(tool.description), score: 0}));
	for (const word of new Set(wordsOf(query).slice(0, 50))) {
		const isIn = (words: string[]) => words.some(each => (word.length > 3 ? each.includes(word) : each === word));
		const matches = scored.filter(({name, about}) => isIn(name) || isIn(about));
		const rarity = Math.log(1 + tools.length / matches.length);
		for (const match of matches) match.score += rarity * (isIn(match.name) ? 2 + 1 / match.name.length : 1);
	}
	return scored
		.filter(({score}) => score > 0)
		.sort((one, other) => other.score - one.score)
		.map(({tool}) => tool);
}

/** As many from the front as fit in `budget`, and always one. */
function fitting(tools: ToolDefinition[], budget: number): ToolDefinition[] {
	return tools.filter((_tool, index) => index === 0 || tokensOf(tools.slice(0, index + 1)) <= budget);
}

/** Offers the servers' tools directly while they fit a budget, and past it only those that the model has looked up. */
export class Deferral {
	readonly #registry: PluginContext['registry'];
	readonly #refreshTools: () => void;
	readonly #servers: ReadonlyMap<string, {toolCount: number}>;
	/** Oldest first. */
	#loaded: string[] = [];
	#budget = maxBudget;
	/** The tool that looks the others up, while there are too many to send. */
	finder?: ToolDefinition;

	constructor({registry, refreshTools}: PluginContext, servers: ReadonlyMap<string, {toolCount: number}>) {
		this.#registry = registry;
		this.#refreshTools = refreshTools;
		this.#servers = servers;
	}

	offer(tools: ToolDefinition[], window = Number.POSITIVE_INFINITY): ToolDefinition[] {
		this.#budget = Math.min(maxBudget, window * shareOfWindow);
		const all = this.#registry.createScoped(this.#registry.search({category}));
		const fits = tokensOf(all.definitions()) + estimateTokens(all.tutorials()) <= this.#budget;
		const isNameTaken = !this.finder && this.#registry.has(finderName);
		this.finder = fits || isNameTaken ? undefined : this.#newFinder();
		this.#refreshTools();
		const others = tools.filter(tool => tool.category !== category && !tool.tags?.includes(category));
		const served = tools.filter(tool => tool.category === category);
		// Servers become ready in any order, and the order of tools is part of what a provider caches.
		if (!this.finder) return [...others, ...served.sort((one, other) => (one.name < other.name ? -1 : 1))];
		return [...others, this.finder, ...this.#loaded.flatMap(name => served.find(tool => tool.name === name) ?? [])];
	}

	rows(): Array<[string, string]> {
		const state = `too many to send, so the model looks them up with ${finderName}; ${this.#loaded.length} loaded`;
		return this.finder ? [['(tools)', state]] : [];
	}

	#newFinder(): ToolDefinition {
		const servers = [...this.#servers].flatMap(([name, {toolCount}]) => (toolCount > 0 ? name : []));
		return createNamedTool({
			name: finderName,
			description: `Load more tools by keywords, from: ${fitTokens(servers.join(', '), tokensForServerNames, oneLine)}.`,
			parameters: z.object({query: z.string()}),
			readOnly: true,
			tags: [category],
			title: ({query}) => `Find tools for ${oneLine(query, 100)}`,
			execute: ({query}) => this.#find(query),
		});
	}

	#definitionsOf(names: string[]): ToolDefinition[] {
		return this.#registry.createScoped(names).definitions();
	}

	#find(query: string): ToolOutput {
		const all = this.#definitionsOf(this.#registry.search({category}));
		const matches = ranked(all, query);
		const found = fitting(matches.slice(0, maxLoaded), this.#budget);
		this.#load(found);
		const rest = (found.length > 0 ? matches.slice(found.length) : all).map(tool => tool.name);
		const lines = [
			found.length > 0 ? 'You can now call:' : 'No tool matches.',
			...found.map(tool => `${tool.name}: ${oneLine(tool.description)}`),
		];
		const more = rest.length > maxNamed ? ` and ${rest.length - maxNamed} more` : '';
		if (rest.length > 0) lines.push(`Others, to load by name: ${rest.slice(0, maxNamed).join(', ')}${more}`);
		return toolOutput({text: lines.join('\n'), display: {kind: 'summary', text: count(found.length, 'tool')}});
	}

	/** Earlier finds keep their places, unless they have to make room. Twice the budget holds two full searches. */
	#load(found: ToolDefinition[]): void {
		const names = found.map(tool => tool.name);
		const byPriority = this.#definitionsOf([...names, ...this.#loaded.toReversed()]);
		const kept = fitting(byPriority, 2 * this.#budget).map(tool => tool.name);
		this.#loaded = [...new Set([...this.#loaded, ...names])].filter(name => kept.includes(name));
	}
}
