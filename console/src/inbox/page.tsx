import { InboxIcon } from "@primer/octicons-react";
import { useDesktopRequests, useHeldEffects } from "../api/queries.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { PersonWanted } from "./desktop-request.tsx";
import { HeldEffect } from "./effect.tsx";
import { Ledger } from "./ledger.tsx";

export function InboxPage() {
  const requests = useDesktopRequests().data ?? [];
  const empty = requests.length === 0 && (
    <Empty icon={InboxIcon} title="Nothing waits for you" command="berth net allow dev api.example.com --writes ask">
      Give a rule the mode “ask”, and each write that it covers waits here until you approve it.
    </Empty>
  );
  return (
    <Page title="Inbox" about="What waits for a person. An approved write is sent once.">
      {requests.map((request) => (
        <PersonWanted key={request.machineId} request={request} />
      ))}
      <Loaded query={useHeldEffects()}>
        {(held) =>
          held.length === 0
            ? empty
            : held.map((effect, at) => <HeldEffect key={effect.id} effect={effect} place={requests.length + at} />)
        }
      </Loaded>
      <Ledger title="Latest effects" />
    </Page>
  );
}
