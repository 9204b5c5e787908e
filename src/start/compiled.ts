// A script's bytecode, which the build leaves beside it. Nothing writes it at run time, so whoever can change it could
// change the script itself.

/** Only the Node that made the bytecode can use it. Any other finds no such file, and compiles the script. */
export const bytecodePath = (script: string): string =>
  `${script}.${process.version}-${process.platform}-${process.arch}.v8`;

/** Both files start with the script's digest, since V8 compares only the length of the source. */
export const digestLine = (digest: string): string => `// ${digest}\n`;
export const DIGEST_BYTES = digestLine("").length + 64;

/** As Node wraps a CommonJS module. */
export const wrapped = (source: string): string =>
  `(function (exports, require, module, __filename, __dirname) {${source}\n})`;
