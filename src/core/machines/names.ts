import { randomInt } from "node:crypto";

const QUALITIES = `amber brisk calm clear coral deep early fair fleet gentle grey keen level lucky mild north
  open quiet rapid salty silver snug south spry steady still sunny swift tidal trim warm west`.split(/\s+/);
const THINGS = `anchor bay beacon brig buoy cove cutter dock dory ferry gull harbor heron inlet jetty keel
  ketch lagoon mast otter pier pilot quay reef rudder sail skiff sloop sound tern tide yawl`.split(/\s+/);

/** Easy to say and to type, as in `calm-otter-417`. */
export function makeUpName(): string {
  return [QUALITIES[randomInt(QUALITIES.length)], THINGS[randomInt(THINGS.length)], randomInt(100, 1000)].join("-");
}

/** The first `count` of STEM-1, STEM-2 and so on that are not `taken`, shortened to fit a hostname. */
export function numberedNames(stem: string, count: number, taken: ReadonlySet<string> = new Set()): string[] {
  const names: string[] = [];
  for (let number = 1; names.length < count; number++) {
    const name = `${stem.slice(0, 62 - String(number).length).replace(/-+$/, "")}-${number}`;
    if (!taken.has(name)) names.push(name);
  }
  return names;
}
