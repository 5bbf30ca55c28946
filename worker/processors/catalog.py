"""The table of all processors (the kinds of step), by the name that users type."""

from worker.operations.declaration import Processor
from worker.processors.aggregate import AGGREGATE
from worker.processors.dedupe import DEDUPE
from worker.processors.delete_record import DELETE_RECORD
from worker.processors.explode import EXPLODE
from worker.processors.field_adder import FIELD_ADDER
from worker.processors.field_decryptor import FIELD_DECRYPTOR
from worker.processors.field_encryptor import FIELD_ENCRYPTOR
from worker.processors.field_mapper import FIELD_MAPPER
from worker.processors.field_remover import FIELD_REMOVER
from worker.processors.field_renamer import FIELD_RENAMER
from worker.processors.field_replacer import FIELD_REPLACER
from worker.processors.filter import FILTER
from worker.processors.flatten import FLATTEN
from worker.processors.lookup import LOOKUP
from worker.processors.merge import MERGE
from worker.processors.parse_json import PARSE_JSON
from worker.processors.previous import PREVIOUS
from worker.processors.unwrap import UNWRAP
from worker.processors.write_json import WRITE_JSON

PROCESSORS: dict[str, Processor] = {
    processor.name: processor
    for processor in (
        FIELD_REMOVER,
        FIELD_REPLACER,
        FIELD_MAPPER,
        DELETE_RECORD,
        FILTER,
        FIELD_ADDER,
        FIELD_RENAMER,
        LOOKUP,
        FIELD_ENCRYPTOR,
        FIELD_DECRYPTOR,
        UNWRAP,
        EXPLODE,
        MERGE,
        FLATTEN,
        PARSE_JSON,
        WRITE_JSON,
        DEDUPE,
        PREVIOUS,
        AGGREGATE,
    )
}
