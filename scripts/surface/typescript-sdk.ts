import { join } from "node:path";
import ts from "typescript";
import { type Member, optional, type Thing } from "./list.ts";

const SOURCE = join(import.meta.dirname, "../../sdk/typescript/src");

/** Not what a type has from `Error`, `Promise` and the like. */
function isOwn(symbol: ts.Symbol): boolean {
  const file = symbol.declarations?.[0]?.getSourceFile().fileName;
  return file !== undefined && file.startsWith(SOURCE) && !/^(#|__)/.test(symbol.name);
}

/** Its exports, their members, and the arguments and options of each call. */
export function typescriptSurface(): Thing[] {
  const entry = join(SOURCE, "index.ts");
  const program = ts.createProgram([entry], {
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2022.d.ts"],
    types: [],
    strict: true,
  });
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(entry);
  const module = file && checker.getSymbolAtLocation(file);
  if (!module) throw new Error(`${entry} is not a module`);

  const fieldsOf = (type: ts.Type): ts.Symbol[] => checker.getNonNullableType(type).getProperties().filter(isOwn);

  function argumentsOf(signature: ts.Signature): Member[] {
    return signature.parameters.flatMap((parameter, index): Member[] => {
      const { valueDeclaration: declared } = parameter;
      const required = declared !== undefined && ts.isParameter(declared) && !checker.isOptionalParameter(declared);
      const options = fieldsOf(checker.getTypeOfSymbol(parameter)).map(
        (field): Member => [`#${index + 1}.${field.name}`, !(field.flags & ts.SymbolFlags.Optional)],
      );
      return [[`#${index + 1}`, required], ...options];
    });
  }

  function callOf(name: string, type: ts.Type): Thing[] {
    // Of several overloads, the last is the one that asks least.
    const signature = [...type.getCallSignatures(), ...type.getConstructSignatures()].at(-1);
    return signature ? [[`${name}()`, argumentsOf(signature)]] : [];
  }

  function thingsOf(name: string, type: ts.Type): Thing[] {
    const forms = type.isUnion() ? type.types : [type];
    const fields = forms.flatMap(fieldsOf);
    const values = forms.flatMap((form) => (form.isStringLiteral() ? [`=${form.value}`] : []));
    const inner = fields.flatMap((field) => {
      const fieldType = checker.getTypeOfSymbol(field);
      const isUnnamedGroup =
        fieldType.symbol?.name === "__type" && !fieldType.aliasSymbol && fieldsOf(fieldType).length;
      const at = `${name}.${field.name}`;
      return isUnnamedGroup ? thingsOf(at, fieldType) : callOf(at, fieldType);
    });
    return [[name, [...fields.map((field) => field.name), ...values].map(optional)], ...inner];
  }

  const exported = checker.getExportsOfModule(module);
  return exported.flatMap((alias): Thing[] => {
    const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
    const name = `typescript ${alias.name}`;
    return [
      ...(symbol.flags & ts.SymbolFlags.Type
        ? thingsOf(name, checker.getDeclaredTypeOfSymbol(symbol))
        : [[name, []] satisfies Thing]),
      ...(symbol.flags & ts.SymbolFlags.Value ? callOf(name, checker.getTypeOfSymbol(symbol)) : []),
    ];
  });
}
