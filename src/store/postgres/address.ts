import { BerthError } from "../../contract/errors.ts";
import { isPostgresUrl } from "../dialect.ts";

const EXAMPLE = "postgres://USER:PASSWORD@HOST:5432/DATABASE";

function parse(url: string): URL {
  // libpq lets the host be left out, where `?host=` names a socket's directory.
  const parsed = isPostgresUrl(url) ? (URL.parse(url) ?? URL.parse(url.replace("@/", "@localhost/"))) : null;
  // A password with a bare / ? or # would spill into the parts that are shown.
  if (parsed && !parsed.hash && !/@|.\//.test(parsed.pathname) && !parsed.search.includes("@")) return parsed;
  throw new BerthError("invalid_argument", "the database's URL is not a PostgreSQL URL", {
    hint: `write BERTH_DATABASE_URL as ${EXAMPLE}, with punctuation in the password percent-encoded`,
  });
}

/** Names the database for messages, with no password. Refuses what is not a URL, without repeating it. */
export function describePostgres(url: string): string {
  const { host, pathname, searchParams } = parse(url);
  const name = pathname.length > 1 ? `database ${pathname.slice(1)}` : "the database";
  return `PostgreSQL (${name} at ${searchParams.get("host") ?? (host || "localhost")})`;
}

/** A certificate is checked unless the URL says `no-verify`, whatever a later `pg` makes of the weaker modes. */
export function withStrictTls(url: string): string {
  const mode = parse(url).searchParams.get("sslmode") ?? "disable";
  if (!["disable", "no-verify", "prefer", "require", "verify-ca", "verify-full"].includes(mode)) {
    throw new BerthError("invalid_argument", "the database's URL has an unknown sslmode", {
      hint: "use verify-full, no-verify or disable",
    });
  }
  return url.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/, "verify-full");
}
