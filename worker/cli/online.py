"""What the commands that work on a cluster share: their flags, logs, signals and exit status."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer
from confluent_kafka import KafkaException

from worker.config.settings import Settings, load_settings
from worker.delivery.context import Context
from worker.jobs.signals import stop_on_signals
from worker.kafka.errors import CannotContinue, StopRequested, cause
from worker.monitoring.logs import configure_logs, log
from worker.records.errors import ServiceRefused, ServiceUnavailable


def setting(name: str, *aliases: str) -> Any:
    """The flag that overrides a setting."""
    return typer.Option(
        f"--{name.replace('_', '-')}",
        *aliases,
        help=(Settings.model_fields[name].description or "").replace("`", ""),
        rich_help_panel="Settings (each is also a TAILRACE_ variable)",
        show_default=False,
    )


PipelineFile: TypeAlias = Annotated[Path, typer.Argument(metavar="PIPELINE", help="The pipeline file.")]
BootstrapServers: TypeAlias = Annotated[str | None, setting("bootstrap_servers", "-b")]
SchemaRegistryUrl: TypeAlias = Annotated[str | None, setting("schema_registry_url")]
ClientProperties: TypeAlias = Annotated[Path | None, setting("client_properties")]
LogLevel: TypeAlias = Annotated[str | None, setting("log_level")]


@contextmanager
def operating(*, stopped_status: int = 1, **flags: Any) -> Iterator[Context]:
    """Ends the command with one log line if it fails. SIGTERM or Ctrl-C ends it at its next pause."""
    context = Context(load_settings(**flags))
    configure_logs(context.settings.log_level, context.settings.log_format)
    stop_on_signals(context, stopped_status)
    try:
        yield context
    except StopRequested:
        if stopped_status:
            log.error("stopped before it was done; run it again to finish")
        raise typer.Exit(stopped_status) from None
    except (CannotContinue, ServiceRefused, ServiceUnavailable) as error:
        log.error(str(error))
    except KafkaException as exception:
        log.error(f"Kafka failed: {cause(exception).str()}")
    else:
        return
    raise typer.Exit(1)
