// What an environment is built from. The API and berth.yaml differ only in how they name a file of the client's.
import { z } from "zod";
import { dictionary } from "../dictionary.ts";
import { LIMITS } from "../limits.ts";
import { MAX_PACKAGES, PackageText } from "../packages.ts";
import { CreateMachine } from "./machines.ts";
import { ServiceDefinition } from "./services.ts";
import { duration, GuestPath, Name, text, UserName, Variables } from "./values.ts";

/** docs/environments.md states each of these. */
export const RECIPE_LIMITS = { files: 100, setup: 100, stepSeconds: 3600 } as const;

/** These speak of one machine, or of where it comes from. All else that `create` takes, a recipe takes. */
const FOR_ONE_MACHINE = ["task", "name", "from", "environment", "ifMissing", "ephemeral"] as const;
type Shared = Omit<typeof CreateMachine.shape, (typeof FOR_ONE_MACHINE)[number]>;
const shared = Object.fromEntries(
  Object.entries(CreateMachine.shape).filter(([key]) => !FOR_ONE_MACHINE.some((other) => other === key)),
) as Shared;

/** What `create` is given for each machine of an environment, under whatever its request says. */
export const EnvironmentSettings = z.object(shared).omit({ image: true, repo: true });
export type EnvironmentSettings = z.output<typeof EnvironmentSettings>;

const Script = text(LIMITS.argumentBytes - 64).min(1);

const Service = z
  .strictObject({ run: Script.optional().describe("The command line that starts it."), ...ServiceDefinition.shape })
  .refine(({ run, shell, argv }) => [run, shell, argv].filter(Boolean).length === 1, "must have one of run and argv")
  .transform(({ run, ...rest }): ServiceDefinition => (run === undefined ? rest : { ...rest, shell: run }));

const placement = {
  path: GuestPath.describe("Where it goes in the machine. A relative path starts at the user's home."),
  mode: z
    .string()
    .regex(/^(0o?)?[0-7]{3,4}$/, "must be permissions in octal, such as 644")
    .optional()
    .describe("Of a single file, in octal."),
  user: UserName.optional().describe("Who owns it. By default, root."),
  content: z.string().optional().describe("The file's text."),
};

export const Digest = z.string().regex(/^[0-9a-f]{64}$/, "must be a SHA-256 digest in lower-case hex");

const SentFile = z
  .strictObject({
    ...placement,
    upload: z
      .strictObject({ kind: z.enum(["file", "tar"]), digest: Digest })
      .optional()
      .describe(
        "Bytes that the client sends if the build asks for them: a file's own, or a directory as a tar archive.",
      ),
  })
  .refine(({ content, upload }) => (content === undefined) !== !upload, "must have one of content and upload");
export type SentFile = z.output<typeof SentFile>;

const Source = text(LIMITS.pathBytes).min(1).describe("A file or a directory, from the directory of berth.yaml.");

const LocalFile = z.union([
  Source,
  z
    .strictObject({
      source: Source.optional(),
      ...placement,
      path: placement.path.optional(),
      exclude: z
        .array(z.string().min(1))
        .optional()
        .describe("Names or paths to leave out of a directory, with * wildcards."),
    })
    .refine(({ content, source }) => (content === undefined) !== !source, "must have one of source and content")
    .refine(({ path, source }) => path ?? source, "must have a path for its content"),
]);

function recipeWith<File extends z.ZodType>(file: File) {
  const files = z.array(file).max(RECIPE_LIMITS.files);
  const setupStep = z
    .strictObject({
      run: Script.optional(),
      cwd: GuestPath.optional(),
      user: UserName.optional(),
      env: Variables.optional().describe("For this command alone."),
      files: files.optional().describe("Copied at this point, so that editing them redoes no earlier command."),
    })
    .refine(({ run, files }) => !run !== !files, "must have one of run and files")
    .refine(
      ({ files, cwd, user, env }) => !(files && (cwd ?? user ?? env)),
      "cannot have cwd, user or env beside files",
    );
  return z.strictObject({
    name: Name.describe("The environment's name, for `berth create --env`."),
    ...shared,
    services: dictionary(Name, Service).optional().describe("Programs to keep running in each machine, by name."),
    packages: z
      .array(PackageText)
      .max(MAX_PACKAGES)
      .optional()
      .describe("Such as git, apt:build-essential, pip:requests or npm:typescript."),
    files: files.optional().describe("Copied in after the clone."),
    setup: z
      .array(z.union([Script, setupStep]))
      .max(RECIPE_LIMITS.setup)
      .optional()
      .describe("Commands that run last, in order. Each is a step that is cached."),
    live: z.boolean().optional().describe("Start the services last, and keep memory too: machines begin with them up."),
    stepTimeout: duration(1).optional().describe("How long one step may run, such as 90m. By default, an hour."),
  });
}

export const Recipe = recipeWith(SentFile).meta({ id: "Recipe" });
export type Recipe = z.output<typeof Recipe>;

/** As berth.yaml and the SDKs have it. */
export const LocalRecipe = recipeWith(LocalFile);
