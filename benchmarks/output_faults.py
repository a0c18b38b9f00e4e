"""Simulated decisions to a webhook and a broker, while their sender is killed. It fails if one is lost."""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from apart import Process, redis_servers, roles
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from cloudevents.core.formats.json import JSONFormat
from paho.mqtt.client import MQTTMessage
from patient_gateway import BATCH_SIZE, Gateway, simulate
from receivers import SECRET, Receiver, mosquitto, subscription, wait_until
from standardwebhooks import Webhook

from resight.common.reports import Report
from resight.simulation.district import district_tables

OUTPUTS = """
[[outputs]]
type = "webhook"
url = "{webhook_url}"
secret = "{secret}"

[[outputs]]
type = "mqtt"
url = "mqtt://127.0.0.1:{broker_port}"
"""
DOWN_SHARES = (0.3, 0.6)  # the receiver is down between these shares of the run


def push_and_kill(
    reports: Sequence[Report],
    kills: int,
    gateway: Gateway,
    sender: Process,
    receiver: Receiver,
    messages: list[MQTTMessage],
) -> None:
    """Push the reports in parts. After each, start the role, and kill it once it is delivering that part."""
    chance = random.Random(0)
    for part in range(kills):
        receiver.is_down = DOWN_SHARES[0] <= part / kills < DOWN_SHARES[1]
        part_reports = reports[len(reports) * part // kills : len(reports) * (part + 1) // kills]
        events_before = int(gateway.call("GET", "/v1/status")["last_event_id"])
        for start in range(0, len(part_reports), BATCH_SIZE):
            gateway.push(list(part_reports[start : start + BATCH_SIZE]))
        gateway.wait_for_backlog(0)

        kill_after = events_before + chance.randrange(1, len(part_reports) // 2)
        sender.restart_if_dead()
        _wait_for_number(messages, kill_after)
        if part % 2:  # so that some kills come after the role has stored its place
            time.sleep(chance.uniform(0.3, 1))
        sender.kill()
        print(
            f"  killed after {len(receiver.requests)} requests and {len(messages)} messages", file=sys.stderr
        )
    receiver.is_down = False
    sender.restart_if_dead()


def _wait_for_number(messages: Sequence[MQTTMessage], number: int) -> None:
    wait_until(lambda: messages and float(json.loads(messages[-1].payload)["id"]) >= number)


def count_faults(name: str, events: Sequence[Any], reports: Sequence[Report], last_number: int) -> int:
    """Print how the events, as the CloudEvents SDK has parsed them, differ from those that were made."""
    numbers = list(dict.fromkeys(int(event.get_id()) for event in events))
    decided = {event.get_subject() for event in events if event.get_type() == "resight.decision.made"}
    lost_decisions = sum(report.id not in decided for report in reports)
    lost_events = len(set(range(1, last_number + 1)) - set(numbers))
    out_of_order = sum(number != in_order for number, in_order in zip(numbers, sorted(numbers), strict=True))
    print(
        f"{name}: {lost_decisions} of {len(reports)} decisions lost, "
        f"{lost_events} of {last_number} events lost, {out_of_order} out of order, "
        f"{len(events) - len(numbers)} repeats"
    )
    return lost_decisions + lost_events + out_of_order


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--masters", type=int, default=1, help="3 is a Redis cluster")
    arguments = parser.parse_args()
    reports = simulate(arguments.reports, seed=0)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        receiver = stack.enter_context(Receiver(Webhook(SECRET).verify))
        broker_port = stack.enter_context(mosquitto(folder))
        messages = stack.enter_context(subscription(broker_port))
        site_file = folder / "site.toml"
        outputs = OUTPUTS.format(webhook_url=receiver.url, secret=SECRET, broker_port=broker_port)
        site_file.write_text(district_tables() + outputs)
        redis_url, _ = stack.enter_context(redis_servers(folder, arguments.masters))
        port, _ = stack.enter_context(roles(folder, site_file, redis_url, workers=1))
        gateway = stack.enter_context(Gateway(port, processes=[]))
        gateway.pin_links()
        command = [sys.executable, "-m", "resight_service", "outputs", "--config", str(site_file)]
        sender = Process("outputs", [*command, "--redis-url", redis_url], folder)
        stack.callback(sender.kill)

        push_and_kill(reports, arguments.kills, gateway, sender, receiver, messages)
        last_number = int(gateway.call("GET", "/v1/status")["last_event_id"])
        wait_until(
            lambda: not any(one["waiting"] for one in gateway.call("GET", "/v1/status")["outputs"]), 0.5
        )
        _wait_for_number(messages, last_number)

    posted = [from_http_event(HTTPMessage(*request)) for request in receiver.requests]
    published = [JSONFormat().read(None, bytes(message.payload)) for message in messages]
    print(f"Simulated, {arguments.kills} kills. {len(posted)} requests had a valid signature.")
    faults = count_faults("Webhook", posted, reports, last_number)
    faults += count_faults("MQTT", published, reports, last_number)
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
