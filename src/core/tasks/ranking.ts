// Orders attempts by how well they answer a query. A rare word counts for more, and so does one in the command itself.

export interface Searchable {
  command: string;
  why: string | null;
  reason: string | null;
  output: string;
  lastAt: number;
}

const MOST_WORDS = 16;
const [IN_COMMAND, IN_WHY, IN_OUTPUT] = [3, 2.5, 1.5];
/** What matches much worse than the best is noise. */
const LEAST_SHARE = 0.3;
const FILLER = new Set("a an and did do for have i in is it of on or the to tried try was we what with".split(" "));

function wordsOf(query: string): string[] {
  const all = [...new Set(query.toLowerCase().match(/[\p{L}\p{N}]+/gu))];
  const telling = all.filter((word) => !FILLER.has(word));
  return (telling.length > 0 ? telling : all).slice(0, MOST_WORDS);
}

/** "installing" finds "install". A short word matches only whole, or "ci" would be everywhere. */
function finderOf(word: string): (text: string) => boolean {
  const stem = word.replace(/(?<=[a-z]{4})(ing|ed|es|s)$/, "");
  if (!/^[a-z\d]{1,2}$/.test(stem)) return (text) => text.includes(stem);
  const whole = new RegExp(`(?<![a-z\\d])${stem}(?![a-z\\d])`);
  return (text) => whole.test(text);
}

/** Takes attempts a few at a time, so that the caller can let other work in between. */
export function createRanking<Item extends Searchable>(query: string): { add(item: Item): void; best(): Item[] } {
  const phrase = query.trim().toLowerCase();
  const finders = [
    ...wordsOf(query).map(finderOf),
    ...(phrase.length > 2 ? [(text: string) => text.includes(phrase)] : []),
  ];
  if (phrase !== "" && finders.length === 0) finders.push((text) => text.includes(phrase));
  const seen: { item: Item; weights: number[] }[] = [];
  return {
    add(item) {
      const fields = [
        [item.command.toLowerCase(), IN_COMMAND],
        [item.why?.toLowerCase() ?? "", IN_WHY],
        [`${item.reason ?? ""}\n${item.output}`.toLowerCase(), IN_OUTPUT],
      ] as const;
      seen.push({ item, weights: finders.map((finds) => fields.find(([text]) => finds(text))?.[1] ?? 0) });
    },
    best() {
      const rarity = finders.map((_, at) =>
        Math.log(2 + seen.length / Math.max(1, seen.filter(({ weights }) => weights[at]).length)),
      );
      const scored = seen.map(({ item, weights }) => ({
        item,
        score: phrase === "" ? 1 : weights.reduce((sum, weight, at) => sum + weight * (rarity[at] ?? 0), 0),
      }));
      const top = scored.reduce((most, { score }) => Math.max(most, score), 0);
      return scored
        .filter(({ score }) => score > top * LEAST_SHARE)
        .sort((a, b) => b.score - a.score || b.item.lastAt - a.item.lastAt)
        .map(({ item }) => item);
    },
  };
}
