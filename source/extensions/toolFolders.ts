import {readFileSync} from 'node:fs';
import path from 'node:path';
import {messageOf} from '../base/errors.ts';
import {count} from '../base/text.ts';
import type {AnyTool, ToolPackage} from '../toolkit/styles.ts';
import type {Extension, PluginContext} from './extension.ts';
import {type FoundFile, filesAt, type Place} from './toolFiles.ts';
import {scriptsIn, trustRequestFor} from './trustedScripts.ts';

const isScript = ({file}: FoundFile) => /\.m?js$/i.test(file);
const importsOurLibraries = ({file}: FoundFile) => /['"](inkling|zod)['"/]/.test(readFileSync(file, 'utf8'));

/** Reads a place's `tools` and `resources` folders. Nothing in them runs before `activate`. */
export async function extensionAt(
	place: Place,
	{settings, events, registry, closing}: PluginContext,
): Promise<Extension> {
	const report = (error: unknown) => events.warn(`Skipped ${messageOf(error)}`);
	const files = filesAt(place, settings.project, report);
	const directlyIn = (name: string) =>
		files.filter(
			({file}) => path.dirname(file) === path.join(place.root, name) && !path.basename(file).startsWith('.'),
		);
	const modules = directlyIn('tools').filter(isScript);
	const yaml = [...directlyIn('tools'), ...directlyIn('resources')].filter(({file}) => /\.ya?ml$/i.test(file));
	const declared =
		yaml.length > 0
			? await (await import('./declaredTools/declarations.ts')).readDeclarations(yaml, {...place, settings}, report)
			: [];
	const summary = [...modules.map(({label}) => `module ${label}`), ...declared.flatMap(each => each.summary)];
	const others = files.length - modules.length - yaml.length;
	const needsTrust = place.isProject && summary.length > 0;
	if (others > 0) summary.push(`and ${count(others, 'other file')} that these may use`);
	const commands = declared.flatMap(each => each.command ?? []);
	return {
		trust: needsTrust
			? trustRequestFor(summary, [...files.map(({file}) => file), ...(await scriptsIn(commands, settings.project))])
			: undefined,
		async activate() {
			const tools: Array<AnyTool | ToolPackage> = [];
			// Tried on a copy, so that a name that is taken is reported with the file that took it again.
			const trial = registry.createScoped(registry.list());
			const add = (item: AnyTool | ToolPackage) => {
				trial.add(item);
				tools.push(item);
			};
			for (const {tool, field} of declared) {
				try {
					add(tool);
				} catch (error) {
					report(field.problem(messageOf(error)));
				}
			}
			if (modules.length > 0) {
				const {lendLibraries, loadModule} = await import('./modules/modules.ts');
				if (files.filter(isScript).some(importsOurLibraries)) lendLibraries();
				for (const module of modules) await loadModule(module, add, report, closing);
			}
			return {tools: () => tools};
		},
	};
}
