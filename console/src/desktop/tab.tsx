import type { DesktopInfo, Machine } from "@berth/sdk";
import { DeviceDesktopIcon, EyeIcon, PasteIcon, PersonIcon, ReplyIcon } from "@primer/octicons-react";
import { useState } from "react";
import { useLive, useOnce } from "../api/queries.ts";
import { useMachine } from "../machines/current.ts";
import { WhenRunning } from "../machines/when-running.tsx";
import { Button } from "../ui/button.tsx";
import { confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Line } from "../ui/text.tsx";
import { Screen } from "./screen.tsx";

interface Viewing {
  machine: Machine;
  viewer: string;
}

function Clipboard({ machine: { id, desktop }, viewer }: Viewing) {
  const text = useOnce(["clipboard", id], (call) => desktop.clipboard.read({ viewer, ...call }));
  return (
    <FormDialog
      title="The desktop's clipboard"
      verb="Set"
      submit={({ all }) => desktop.clipboard.write(all("text")[0] ?? "", { viewer })}
    >
      <p className="muted">It is not tied to yours. Copy from here, or put text here to paste it there.</p>
      <Loaded query={text}>
        {(value) => <textarea name="text" aria-label="Text" rows={6} defaultValue={value} />}
      </Loaded>
    </FormDialog>
  );
}

function Controls({ machine, viewer, control }: Viewing & Pick<DesktopInfo, "control">) {
  const { desktop } = machine;
  if (control?.yours) {
    const withNote = (
      <FormDialog
        title="Hand back"
        verb="Hand back"
        submit={({ text }) => desktop.handBack({ viewer, note: text("note") })}
      >
        <Field label="A note for the agent" name="note" placeholder="I have logged in" maxLength={2000} />
      </FormDialog>
    );
    return (
      <div className="row">
        <Button look="quiet" icon={PasteIcon} run={() => openDialog(<Clipboard machine={machine} viewer={viewer} />)}>
          Clipboard
        </Button>
        <Button run={() => openDialog(withNote)}>With a note…</Button>
        <Button look="primary" icon={ReplyIcon} run={() => desktop.handBack({ viewer })}>
          Hand back
        </Button>
      </div>
    );
  }
  const seize = () =>
    confirm({
      title: `Take control from ${control?.by}?`,
      consequence: "They go back to watching, in the middle of whatever they do.",
      verb: "Take over",
      run: () => desktop.takeOver(viewer, { force: true }),
    });
  return (
    <Button look="primary" icon={PersonIcon} needs="operate" run={control ? seize : () => desktop.takeOver(viewer)}>
      Take over
    </Button>
  );
}

function Asked({ reason }: { reason: string }) {
  return (
    <p className="row whole">
      <PersonIcon className="warn" /> <b>The agent asks:</b> <Line text={reason} />
    </p>
  );
}

function Status({ control, request }: DesktopInfo) {
  if (control?.yours) {
    return (
      <p className="row">
        <PersonIcon className="good" /> <b>You have control.</b>
        <span className="muted clip">
          The agent waits. What you type is not recorded. Shift Esc moves the focus out.
        </span>
      </p>
    );
  }
  if (request && !control) return <Asked reason={request.reason} />;
  return (
    <p className="row muted">
      <EyeIcon /> <Line text={`You are watching. ${control?.by ?? "The agent"} has control.`} />
    </p>
  );
}

export function DesktopTab() {
  const machine = useMachine();
  const [viewer] = useState(() => crypto.randomUUID());
  const desktop = useLive(["desktop", viewer], (call) => machine.desktop.get({ viewer, ...call }), 1000);

  function view(info: DesktopInfo) {
    if (!info.started) {
      const start = (
        <Button look="primary" needs="operate" run={() => machine.desktop.start()}>
          Start the desktop
        </Button>
      );
      return (
        <Empty icon={DeviceDesktopIcon} title="The desktop is not started" action={start}>
          Watch an agent use a browser, and take over when it needs you. The machine needs the image “desktop”.
        </Empty>
      );
    }
    return (
      <WhenRunning to="see its desktop">
        <section className="card stage">
          <header>
            <Status {...info} />
            <Controls machine={machine} viewer={viewer} control={info.control} />
          </header>
          {/* The person works from it, and the hand-back ends it even if it came during their turn. */}
          {info.control && info.request && (
            <header>
              <Asked reason={info.request.reason} />
            </header>
          )}
          <Screen viewer={viewer} drives={Boolean(info.control?.yours)} />
        </section>
      </WhenRunning>
    );
  }
  return <Loaded query={desktop}>{view}</Loaded>;
}
