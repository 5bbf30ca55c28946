"""What every processor must do."""

import pytest

from tests.offline import ROOT, batch, engine, sent, step
from worker.authoring.samples import Sampler, try_out
from worker.processors.catalog import PROCESSORS

every_processor = pytest.mark.parametrize("processor", PROCESSORS.values(), ids=PROCESSORS)


def text_of(processor):
    return processor.example.step.replace("sites.csv", str(ROOT / "pipelines" / "sites.csv")).strip()


@every_processor
def test_its_example_is_true(processor):
    pipeline = engine("steps:\n- " + text_of(processor).replace("\n", "\n  "))
    lines = processor.example.before.encode().splitlines()
    samples = [Sampler(pipeline, 1_586_380_104_915).sample(1, line, envelope=False) for line in lines]
    results = list(try_out(pipeline, samples))
    assert not any(result.failure for result in results)
    written = "\n".join(message.value.decode() for result in results for message in result.sent)
    assert (written or None) == processor.example.after


@every_processor
def test_a_tombstone_passes_it(processor):
    steps = "steps:\n- " + text_of(processor).replace("\n", "\n  ")
    outcome = engine(f"{steps}\ntombstones: all").process(batch([None], ["d1"]))
    assert sent(outcome) == ({} if processor.gives_results else {"out": [(b"d1", None)]})


@pytest.mark.parametrize("name", sorted(PROCESSORS.keys() - {"unwrap", "field_encryptor"}))
def test_a_record_without_its_fields_does_not_fail(name):
    output = step(text_of(PROCESSORS[name]), '{"other":7.2500}')
    assert output is None or output.startswith('{"other":7.2500')
