import { MoonIcon, PlayIcon } from "@primer/octicons-react";
import type { ReactNode } from "react";
import { useCan } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { Empty } from "../ui/states.tsx";
import { useMachine } from "./current.ts";

/** Around what would wake the machine, so that only a person's click does. */
export function WhenRunning({ to, children }: { to: string; children: ReactNode }) {
  const machine = useMachine();
  const canOperate = useCan("operate");
  if (machine.state === "running") return children;
  const resume = (
    <Button look="primary" icon={PlayIcon} needs="operate" run={() => machine.resume()}>
      {machine.state === "asleep" ? "Wake it" : "Resume it"}
    </Button>
  );
  return (
    <Empty icon={MoonIcon} title={`This machine is ${machine.state}`} action={resume}>
      It has to run for you to {to}. {canOperate ? "Looking at it does not start it." : "This key cannot start it."}
    </Empty>
  );
}
