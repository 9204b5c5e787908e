// Turns TypeScript into a script whose value is a promise of its last expression. Line numbers stay as written.
import { stripTypeScriptTypes } from "node:module";
import { type Program, parse } from "acorn";

/** A mistake in the code, found before it runs. */
export class ScriptError extends Error {}

type Statement = Program["body"][number];
const RESULT = "$result";

function withoutTypes(code: string): string {
  try {
    return stripTypeScriptTypes(code);
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX") throw error;
    // Enums and the like have to be rewritten, which moves lines.
    return stripTypeScriptTypes(code, { mode: "transform" });
  }
}

function rewrite(statement: Statement, source: string, isValue: boolean): string {
  const textOf = ({ start, end }: { start: number; end: number }): string => source.slice(start, end);
  if (statement.type === "ImportDeclaration" || ("source" in statement && statement.source)) {
    throw new ScriptError(
      `line ${statement.loc?.start.line}: there are no modules to import here; use the globals \`files\` and \`fetch\`, or a machine`,
    );
  }
  if (statement.type === "ExportNamedDeclaration") return statement.declaration ? textOf(statement.declaration) : "";
  if (statement.type === "ExportDefaultDeclaration") {
    const { declaration } = statement;
    const name = declaration.type.endsWith("Declaration") && "id" in declaration && declaration.id?.name;
    return name ? `${textOf(declaration)} ${RESULT} = ${name};` : `${RESULT} = (${textOf(declaration)});`;
  }
  if (statement.type === "ExpressionStatement" && isValue) return `${RESULT} = (${textOf(statement.expression)});`;
  return textOf(statement);
}

export function toScript(code: string): string {
  let source: string;
  let program: Program;
  try {
    source = withoutTypes(code.replace(/^\uFEFF?(#!.*)?/, ""));
    program = parse(source, {
      ecmaVersion: "latest",
      sourceType: "module",
      locations: true,
    });
  } catch (error) {
    const { message, stack = "" } = error as Error;
    const line = /^:(\d+)\n/.exec(stack)?.[1];
    throw new ScriptError(`${line ? `line ${line}: ` : ""}${message}`);
  }
  const value =
    program.body.find((statement) => statement.type === "ExportDefaultDeclaration") ??
    program.body.findLast((statement) => statement.type !== "EmptyStatement");
  let [body, at] = ["", 0];
  for (const statement of program.body) {
    body += source.slice(at, statement.start) + rewrite(statement, source, statement === value);
    at = statement.end;
  }
  return `(async (${RESULT}) => { "use strict"; ${body}\n;return ${RESULT}; })()`;
}
