export const DPKG_STATUS = "/var/lib/dpkg/status";

export interface DebianPackage {
  /** With `:ARCHITECTURE` if that is not the machine's own. */
  name: string;
  architecture: string;
  version: string;
  provides: string[];
  recommends: string[];
}

/** The paragraphs of a control file, each as a look-up of its one-line fields. */
function paragraphs(text: string): ((field: string) => string)[] {
  return text.split("\n\n").map((paragraph) => {
    const lines = `\n${paragraph}\n`;
    return (field) => {
      const at = lines.indexOf(`\n${field}:`);
      return at < 0 ? "" : lines.slice(at + field.length + 2, lines.indexOf("\n", at + 1)).trim();
    };
  });
}

const namesIn = (relations: string): string[] =>
  relations.split(/[,|]/).flatMap((relation) => /[^\s(:]+/.exec(relation)?.[0] ?? []);

/** What dpkg's status file says is installed and configured. */
export function installedByDpkg(status: string): DebianPackage[] {
  const installed = paragraphs(status).filter((field) => / (installed|triggers-\w+)$/.test(field("Status")));
  const native = installed.find((field) => field("Package") === "dpkg")?.("Architecture");
  return installed.map((field) => {
    const architecture = field("Architecture");
    const foreign = native !== undefined && architecture !== native && architecture !== "all";
    return {
      name: foreign ? `${field("Package")}:${architecture}` : field("Package"),
      architecture,
      version: field("Version"),
      provides: namesIn(field("Provides")),
      recommends: namesIn(field("Recommends")),
    };
  });
}

/** The names, without architecture, that apt's `extended_states` marks as installed only for another package's sake. */
export function installedAutomatically(states: string): Set<string> {
  return new Set(paragraphs(states).flatMap((field) => (field("Auto-Installed") === "1" ? field("Package") : [])));
}
