/** A shorter run of base64 would turn up by chance. */
const MIN_ENCODED = 8;

/** The characters of base64 that depend on `bytes` alone, when `offset` other bytes come before. */
function base64Core(bytes: Buffer, offset: number): string {
  const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
}

/** The forms in which a secret is likely to be repeated, each with `placeholder` in the same encoding. */
export function formsOf(value: string, placeholder: string): Map<string, string> {
  const json = JSON.stringify(value).slice(1, -1);
  const texts = [value, json, json.replaceAll("/", "\\/"), encodeURIComponent(value.toWellFormed())];
  const encoded = [0, 1, 2].map((offset) => [value, placeholder].map((text) => base64Core(Buffer.from(text), offset)));
  const forms = new Map(texts.map((text) => [text, placeholder]));
  for (const [find = "", show = ""] of encoded) if (find.length >= MIN_ENCODED) forms.set(find, show);
  forms.delete("");
  return forms;
}
