# Generated from src/contract by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Mapping, Sequence
from typing import Literal

from typing_extensions import Required, TypedDict

from berth._values import Duration, LabelFilter, Moment, RecipeFile, Size, SnapshotReference, StrPath

__all__ = [
    "AgentSettings",
    "CommandSettings",
    "EffectFilter",
    "EvalSettings",
    "ForkSettings",
    "KeySettings",
    "MachineChanges",
    "MachineSettings",
    "NetworkChanges",
    "PageSettings",
    "PriceChanges",
    "PullImageSettings",
    "PullImageSettingsLogin",
    "QuotaChanges",
    "RebuildSettings",
    "Recipe",
    "RecipeService",
    "RecipeSetup",
    "ServiceDefinition",
    "ServiceSettings",
    "StartSettings",
    "TerminalSize",
    "TimelineFilter",
    "UsageFilter",
    "WriteRuleSettings",
    "WriteSettings",
]


class WriteRuleSettings(TypedDict, total=False):
    writes: Literal["pass", "once", "ask", "deny"] | None
    """`pass` only records, `once` replays repeats, `ask` holds for approval, `deny` refuses."""
    identity: Sequence[str] | None
    """Fields of the body or the query whose values tell one write from another."""
    treat_as: Literal["read", "write"] | None
    """Overrides what the method and the known reads say."""
    idempotent: bool | None
    """Doing it twice is the same as doing it once, as with PUT."""
    honours_key: bool | None
    """The upstream does a request once for each Idempotency-Key."""
    window: Duration | None
    """How long a write with no key can be matched. By default, 24h."""
    wait: Duration | None
    """How long a held request waits for a decision. By default, 20s."""
    rule: Required[str]
    """[METHOD ]HOST[:PORT][/PATH], a CIDR with a port, or a preset such as @npm."""


class ServiceDefinition(TypedDict, total=False):
    argv: Sequence[StrPath] | None
    """Run with no shell."""
    shell: str | None
    """Run by bash, or by sh in an image without it."""
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    """Laid over the machine's variables."""
    user: str | None
    port: int | None
    """It is ready once this port takes a connection."""
    ready_path: str | None
    """It is ready once a GET of this path on `port` answers with a status below 400."""


class MachineSettings(TypedDict, total=False):
    cpus: float | None
    memory: Size | None
    """Bytes, or a size such as 512M or 2G."""
    disk: Size | None
    """Bytes, or a size such as 512M or 2G."""
    pids: int | None
    auto_resume: bool | None
    auto_recover: bool | None
    ttl: Duration | None
    """Wall-clock life, counted from this request. Null lifts it."""
    sleep_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    archive_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    delete_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    backup_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_before_command: bool | None
    self_fork: bool | None
    self_fork_limit: int | None
    net: Literal["closed", "allowlist", "open"] | None
    """Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."""
    allow: Sequence[str] | None
    """Rules to add."""
    deny: Sequence[str] | None
    """Rules to add. They win over all else."""
    secrets: Sequence[str] | None
    """To grant: NAME, or VARIABLE=NAME."""
    writes: Literal["pass", "once", "ask", "deny"] | None
    """For writes to any host, where no write rule says otherwise. Null lifts it."""
    write_rules: Sequence[WriteRuleSettings] | None
    """How writes are treated, merged into any for the same rule. These allow nothing."""
    image: str | None
    from_: SnapshotReference | None
    """A snapshot's id, or MACHINE@NAME. Its machine's size, variables and services carry over."""
    environment: str | None
    """Start from its last build, with its settings under those given here."""
    repo: str | None
    """URL[#REF] of a git repository, which is cloned into /root."""
    mounts: Sequence[str] | None
    """Each is VOLUME:/PATH[:ro], s3://BUCKET/PREFIX:/PATH[:ro] or git+URL#REF:/PATH."""
    isolation: Literal["container", "gvisor", "microvm"] | None
    task: str | None
    """Continue this task. Unless a disk is named, it starts from the snapshot tied to the last checkpoint, if one is."""
    env: Mapping[str, str] | None
    labels: Mapping[str, str] | None
    services: Mapping[str, ServiceDefinition] | None
    """By name. Each takes the place of a snapshot's service of that name."""
    ephemeral: bool | None
    """Delete it when its first command ends, or after a minute if it is given none."""


class MachineChanges(TypedDict, total=False):
    cpus: float | None
    memory: Size | None
    """Bytes, or a size such as 512M or 2G."""
    disk: Size | None
    """Bytes, or a size such as 512M or 2G."""
    pids: int | None
    auto_resume: bool | None
    auto_recover: bool | None
    ttl: Duration | None
    """Wall-clock life, counted from this request. Null lifts it."""
    sleep_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    archive_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    delete_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    backup_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_before_command: bool | None
    self_fork: bool | None
    self_fork_limit: int | None
    net: Literal["closed", "allowlist", "open"] | None
    """Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."""
    allow: Sequence[str] | None
    """Rules to add."""
    deny: Sequence[str] | None
    """Rules to add. They win over all else."""
    secrets: Sequence[str] | None
    """To grant: NAME, or VARIABLE=NAME."""
    writes: Literal["pass", "once", "ask", "deny"] | None
    """For writes to any host, where no write rule says otherwise. Null lifts it."""
    write_rules: Sequence[WriteRuleSettings] | None
    """How writes are treated, merged into any for the same rule. These allow nothing."""
    env: Mapping[str, str | None] | None
    """Merged in; null removes one. Commands started afterwards see it."""
    labels: Mapping[str, str | None] | None
    """Merged in; null removes one."""


class TerminalSize(TypedDict, total=False):
    cols: Required[int]
    rows: Required[int]


class CommandSettings(TypedDict, total=False):
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    user: str | None
    timeout: Duration | None
    """Then its whole process tree is killed."""
    tty: bool | TerminalSize | None
    """Run it in a terminal. With neither `argv` nor `shell`, that runs the user's login shell."""
    key: str | None
    """A repeat under this key joins or returns the first run."""
    once: str | None
    """Like `key`, but for the whole task, whichever machine asks."""
    why: str | None


class StartSettings(TypedDict, total=False):
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    user: str | None
    timeout: Duration | None
    """Then its whole process tree is killed."""
    tty: bool | TerminalSize | None
    """Run it in a terminal. With neither `argv` nor `shell`, that runs the user's login shell."""
    key: str | None
    """A repeat under this key joins or returns the first run."""
    once: str | None
    """Like `key`, but for the whole task, whichever machine asks."""
    why: str | None
    interactive: bool | None
    """Keep stdin open. A terminal's always is."""
    attach: bool | None
    """The caller is about to read the output: hold the command back rather than cut what it has not read."""
    background: bool | None
    """It does not keep the machine awake just by running."""


class AgentSettings(TypedDict, total=False):
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    user: str | None
    timeout: Duration | None
    """Then its whole process tree is killed."""
    attach: bool | None
    """The caller is about to read the output: hold the command back rather than cut what it has not read."""
    unattended: bool | None
    """Run to the end with no permission prompt, and no terminal."""
    args: Sequence[str] | None
    """More flags for the agent."""
    own_login: bool | None
    """Start it without an API key: it has been logged in some other way."""
    terminal: TerminalSize | None


class EvalSettings(TypedDict, total=False):
    stdin: str | None
    env: Mapping[str, str] | None
    timeout: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    memory: Size | None
    """Bytes, or a size such as 512M or 2G."""
    allow: Sequence[str] | None
    """Without any, it has no network."""
    deny: Sequence[str] | None


class ServiceSettings(TypedDict, total=False):
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    """Laid over the machine's variables."""
    user: str | None
    port: int | None
    """It is ready once this port takes a connection."""
    ready_path: str | None
    """It is ready once a GET of this path on `port` answers with a status below 400."""
    replace: bool | None
    """Take the place of a different service of this name."""
    wait: Duration | None
    """Fail unless it is ready within this long; it stays defined either way. 0 answers at once."""


class ForkSettings(TypedDict, total=False):
    name: str | None
    """With a `count` above 1, the forks are NAME-1, NAME-2 and so on."""
    count: int | None
    labels: Mapping[str, str] | None
    """Added to the parent's."""
    ttl: Duration | None
    """By default a fork expires when its parent does."""
    speculative: bool | None
    """Hold their writes until one of them is kept."""
    new_task: bool | None
    """Each fork starts a task of its own, and does not share its parent's."""
    live: bool | None
    """With memory and running processes."""


class RebuildSettings(TypedDict, total=False):
    image: str | None
    """By default, the newest image of the name that it has."""
    keep: Sequence[StrPath] | None
    """Paths to keep besides /root, /home and Docker's data."""
    reinstall: bool | None
    """Install again the apt packages that were installed by hand."""
    skip_packages: Sequence[str] | None
    """Those of them to do without."""
    keep_keys: Sequence[str] | None
    """Keys of commands that should still count as done."""
    dry_run: bool | None
    """Only report. The machine runs on, and nothing is installed."""


class NetworkChanges(TypedDict, total=False):
    net: Literal["closed", "allowlist", "open"] | None
    """Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."""
    allow: Sequence[str] | None
    """Rules to add."""
    deny: Sequence[str] | None
    """Rules to add. They win over all else."""
    secrets: Sequence[str] | None
    """To grant: NAME, or VARIABLE=NAME."""
    writes: Literal["pass", "once", "ask", "deny"] | None
    """For writes to any host, where no write rule says otherwise. Null lifts it."""
    write_rules: Sequence[WriteRuleSettings] | None
    """How writes are treated, merged into any for the same rule. These allow nothing."""
    remove: Sequence[str] | None
    """Rules to take out of `allow`, `deny` and `writeRules`, before any is added."""
    revoke: Sequence[str] | None
    """Secrets to take away."""


class PullImageSettingsLogin(TypedDict, total=False):
    username: Required[str]
    password: Required[str]


class PullImageSettings(TypedDict, total=False):
    name: str | None
    """By default, the reference."""
    login: PullImageSettingsLogin | None
    """For this pull alone. It is not stored."""
    insecure: bool | None
    """Accept plain HTTP, and a certificate that the host does not trust."""
    max_size: Size | None
    """It is refused if it unpacks to more than this."""


class PageSettings(TypedDict, total=False):
    timeout: Duration | None
    """How long the page may take."""
    limit: int | None
    """Characters of the tree to answer with."""


class KeySettings(TypedDict, total=False):
    name: str | None
    scope: Literal["read", "operate", "admin"] | None
    project: str | None
    """Another project than the caller's. For the operator only."""
    operator: bool | None
    """It acts in every project, within its scope. For the operator only."""
    e2b: bool | None
    """It starts with `e2b_`, which some of E2B's clients insist on."""


class PriceChanges(TypedDict, total=False):
    currency: str | None
    cpu_hour: float | None
    memory_gib_hour: float | None
    storage_gib_month: float | None
    """A month is 30 days."""
    traffic_gib: float | None


class QuotaChanges(TypedDict, total=False):
    machines: int | None
    cpus: float | None
    memory: Size | None
    """Bytes, or a size such as 512M or 2G."""
    stored: Size | None
    """Bytes, or a size such as 512M or 2G."""
    budget: float | None


class TimelineFilter(TypedDict, total=False):
    machine: str | None
    """A name or an id, also of a deleted machine."""
    task: str | None
    """With neither this nor `machine`, the whole project's."""
    kind: str | Sequence[str] | None
    """A kind, or its first word. Repeat it for any of several."""
    actor: str | None
    command: str | None
    """A command's id: its own events, and what happened while it ran."""
    failed: bool | None
    """If true, only failures and denials."""
    search: str | None
    """Words that must all appear. It is plain text."""
    since: Moment | None
    """An RFC 3339 time, or a duration before now."""
    until: Moment | None
    """An RFC 3339 time, or a duration before now."""
    cursor: str | None
    """Go on from an event's `cursor`, or from a page's."""


class UsageFilter(TypedDict, total=False):
    machine: str | None
    """A name or an id, also of a deleted machine."""
    task: str | None
    labels: LabelFilter | None
    """KEY=VALUE, or KEY for any value. Repeat it to require several."""
    all_projects: bool | None
    """For the operator."""
    since: Moment | None
    """By default, the start of this month in UTC."""
    until: Moment | None
    """An RFC 3339 time, or a duration before now."""


class EffectFilter(TypedDict, total=False):
    own: bool | None
    """With `machine`: only what that machine made, in whichever task."""
    task: str | None
    state: Literal["held", "sent", "failed", "unknown", "rejected"] | None
    pending: bool | None
    """Only those that wait for a decision."""
    order: Literal["oldest", "newest"] | None
    """Which come first. By default, the oldest."""


class RecipeService(TypedDict, total=False):
    run: str | None
    """The command line that starts it."""
    argv: Sequence[StrPath] | None
    """Run with no shell."""
    shell: str | None
    """Run by bash, or by sh in an image without it."""
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    env: Mapping[str, str] | None
    """Laid over the machine's variables."""
    user: str | None
    port: int | None
    """It is ready once this port takes a connection."""
    ready_path: str | None
    """It is ready once a GET of this path on `port` answers with a status below 400."""


class RecipeSetup(TypedDict, total=False):
    run: str | None
    cwd: StrPath | None
    """A path in the machine. A relative one starts at the user's home directory."""
    user: str | None
    env: Mapping[str, str] | None
    """For this command alone."""
    files: Sequence[StrPath | RecipeFile] | None
    """Copied at this point, so that editing them redoes no earlier command."""


class Recipe(TypedDict, total=False):
    name: Required[str]
    """The environment's name, for `berth create --env`."""
    cpus: float | None
    memory: Size | None
    """Bytes, or a size such as 512M or 2G."""
    disk: Size | None
    """Bytes, or a size such as 512M or 2G."""
    pids: int | None
    auto_resume: bool | None
    auto_recover: bool | None
    ttl: Duration | None
    """Wall-clock life, counted from this request. Null lifts it."""
    sleep_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    archive_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    delete_after: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    backup_every: Duration | None
    """Seconds, or a duration such as 90s, 10m, 1h30m or 7d."""
    snapshot_before_command: bool | None
    self_fork: bool | None
    self_fork_limit: int | None
    net: Literal["closed", "allowlist", "open"] | None
    """Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."""
    allow: Sequence[str] | None
    """Rules to add."""
    deny: Sequence[str] | None
    """Rules to add. They win over all else."""
    secrets: Sequence[str] | None
    """To grant: NAME, or VARIABLE=NAME."""
    writes: Literal["pass", "once", "ask", "deny"] | None
    """For writes to any host, where no write rule says otherwise. Null lifts it."""
    write_rules: Sequence[WriteRuleSettings] | None
    """How writes are treated, merged into any for the same rule. These allow nothing."""
    image: str | None
    repo: str | None
    """URL[#REF] of a git repository, which is cloned into /root."""
    mounts: Sequence[str] | None
    """Each is VOLUME:/PATH[:ro], s3://BUCKET/PREFIX:/PATH[:ro] or git+URL#REF:/PATH."""
    isolation: Literal["container", "gvisor", "microvm"] | None
    env: Mapping[str, str] | None
    labels: Mapping[str, str] | None
    services: Mapping[str, RecipeService] | None
    """Programs to keep running in each machine, by name."""
    packages: Sequence[str] | None
    """Such as git, apt:build-essential, pip:requests or npm:typescript."""
    files: Sequence[StrPath | RecipeFile] | None
    """Copied in after the clone."""
    setup: Sequence[str | RecipeSetup] | None
    """Commands that run last, in order. Each is a step that is cached."""
    live: bool | None
    """Start the services last, and keep memory too: machines begin with them up."""
    step_timeout: Duration | None
    """How long one step may run, such as 90m. By default, an hour."""


class WriteSettings(TypedDict, total=False):
    writes: Literal["pass", "once", "ask", "deny"] | None
    """`pass` only records, `once` replays repeats, `ask` holds for approval, `deny` refuses."""
    identity: Sequence[str] | None
    """Fields of the body or the query whose values tell one write from another."""
    treat_as: Literal["read", "write"] | None
    """Overrides what the method and the known reads say."""
    idempotent: bool | None
    """Doing it twice is the same as doing it once, as with PUT."""
    honours_key: bool | None
    """The upstream does a request once for each Idempotency-Key."""
    window: Duration | None
    """How long a write with no key can be matched. By default, 24h."""
    wait: Duration | None
    """How long a held request waits for a decision. By default, 20s."""
