export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

const SIZE_UNITS = "bkmgt";
const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
const NUMBER = String.raw`\d+(?:\.\d+)?`;

/** Bytes in `2G`, `2GB`, `2GiB`, `2g` or `1.5 G`. Every unit is a power of 1024; a bare number is bytes. */
export function parseSize(text: string): number | undefined {
  const match = new RegExp(`^(${NUMBER}) *(?:([kmgt])i?)?b?$`).exec(text.trim().toLowerCase());
  if (!match) return undefined;
  const bytes = Math.round(Number(match[1]) * KiB ** SIZE_UNITS.indexOf(match[2] ?? "b"));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

/** Seconds in `500ms`, `90s`, `10m`, `1h30m`, `7d` or `2w`. A bare number is seconds. */
export function parseDuration(text: string): number | undefined {
  const compact = text.trim().toLowerCase();
  if (new RegExp(`^${NUMBER}$`).test(compact)) return Number(compact);
  const parts = [...compact.matchAll(new RegExp(` *(${NUMBER}) *(ms|[smhdw])`, "gy"))];
  if (parts.length === 0 || parts.map((part) => part[0]).join("") !== compact) return undefined;
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * (SECONDS[unit ?? "s"] ?? 1), 0);
}

/** `1536 * MiB` reads `1.5 GiB`. */
export function formatSize(bytes: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(Math.abs(bytes) || 1) / 10)));
  const amount = Number((bytes / KiB ** power).toFixed(1));
  return `${amount} ${power === 0 ? "B" : `${SIZE_UNITS.charAt(power).toUpperCase()}iB`}`;
}

/** The two largest units: 5400 reads `1h30m`. */
export function formatDuration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  let left = Math.round(seconds);
  const parts: string[] = [];
  for (const unit of ["d", "h", "m", "s"]) {
    const size = SECONDS[unit] ?? 1;
    if (left >= size || parts.length > 0) parts.push(left >= size ? `${Math.floor(left / size)}${unit}` : "");
    left %= size;
  }
  return parts.slice(0, 2).join("");
}

export function formatCost(cost: number, currency: string): string {
  return `${cost.toFixed(cost >= 1 ? 2 : 4)} ${currency}`;
}
