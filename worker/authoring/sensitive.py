"""Recognizes sensitive fields, such as health or income, by their names or their schema's tags."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from worker.authoring.words import Vocabulary
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.records.words import words_of
from worker.schemas.model import Array, Field, Map, Record, Schema, branches_of
from worker.schemas.tags import PERSONAL_TAGS

_KINDS = {
    "health": Vocabulary("""
        *health healthcare *medical* medic medicat* medicin* medicaid medicare meds *clinical *disease*
        illness* sick* *diagnosis diagnoses diagnosed dx icd snomed *symptom* syndrome disorder chronic
        comorbid* *allerg* *disabilit* handicap* impair* wheelchair blind deaf hiv aids std sti hepatitis
        covid* *cancer* tumor tumour oncolog* chemo* *diabet* asthma* epilep* hypertens* cardiac stroke
        dementia alzheimer* autis* adhd obes* infect* injur* surger* *therap* treatment prescri* rxnorm drug
        dose dosage insulin dialysis transplant vaccin* immuni* hospital hospitali* icu mental* psych*
        depress* anxiety bipolar schizo* suicid* addict* rehab* smoker smoking smokes tobacco nicotine
        alcohol* cannabis opioid* substanceabuse *pregnan* trimester gestation* abortion miscarriage
        *fertil* ivf menstru* ovulat* menopaus* contracept* *blood* rhesus glucose hba cholesterol
        haemoglobin hemoglobin systolic diastolic *heartrate* heart pulse bpm bp hrv spo ecg ekg bmi bodyfat
        bodyweight bodytemp* bodymass* viralload labresult genetic* genom* genotyp* dna biometri*
        gesundheit* *krank* schwanger* blut* behinder* diagnose sante maladie enceinte grossesse sanguin
        salud enfermedad embaraz* sangre sanguine* discapacidad saude doenca gravid* malattia ziekte
        zwanger* здоровь* диагноз беремен* *健康* *疾病* *血型* *怀孕*
    """),
    "belief or origin": Vocabulary("""
        *religi* faith belief creed church mosque synagogue worship baptis* baptiz* christian catholic
        protestant muslim islam* jewish hindu buddhist sikh atheist kosher halal *politic* ideolog*
        partyaffiliation partymember* voted voter votingintent* democrat republican *ethnic* race racial
        caste indigenous hispanic skincolor skincolour immigra* asylum refugee konfession* glaube partei*
        etnia raza религи* *宗教* *民族*
    """),
    "sex life": Vocabulary("""
        *sexual* sexlife sexpartner sexorientation sexuell* lgbt* gay lesbian queer transgender nonbinary
        intersex genderidentity fetish* virgin*
    """),
    "union membership": Vocabulary("""
        union unionised unionized *tradeunion* *unionmember* laborunion labourunion uniondue gewerkschaft*
        syndicat syndical* sindica* sindacato vakbond профсоюз* *工会*
    """),
    "crime": Vocabulary("""
        *criminal* crime *convict* *arrest* felon* misdemean* offence offense *offender* parole* probation*
        prison* imprison* jail* inmate incarcerat* indict* warrant dui dwi policerecord backgroundcheck
        vorstraf* vorbestraft straftat* casier antecedentes delito судимост* *犯罪*
    """),
    "money": Vocabulary("""
        *salar* *income* wage pay paycheck payslip payroll hourlyrate dayrate earning compensation
        remuneration bonus pension* networth wealth savings credit creditworth* creditrating creditlimit
        fico schufa debt* indebted* loan* mortgage* arrears overdraft overdrawn bankrupt* insolven*
        foreclos* delinquen* garnish* alimony welfare taxbracket accountbalance bankbalance *gehalt *lohn
        *einkommen schulden bonitat salaire revenu dette sueldo ingresos deuda renda stipendio reddito
        зарплат* доход *工资* *收入* *年収*
    """),
}
# What a name without separators puts around such a word, as in `hashiv` and `PAYRATE`.
_PADDED = re.compile(
    r"(?:is|has|had|was|num|user|patient|customer|employee|annual|monthly|hourly|base|gross|net|total)?"
    r"(.+?)"
    r"(?:status|type|flag|code|score|level|rate|grade|band|amount|count|history|record|result|test|positive"
    r"|name|member|risk|condition|use)?"
)
# A machine has health too, as in `battery_health`.
_MACHINE = Vocabulary("battery device disk drive engine node service system sensor cluster link check probe")


@lru_cache(20_000)
def sensitive_kind(name: str) -> str | None:
    """What the name says that a field is about, if that is one of the sensitive kinds."""
    words = words_of(name)
    if _MACHINE.is_in(words):
        words = tuple(word for word in words if word != "health")
    if words == ("clinical", "status"):  # FHIR's word for whether an entry is still active.
        return None
    cores = [padded[1] for word in words if (padded := _PADDED.fullmatch(word))]
    # Either of two joined words may be harmless by itself, as in `net_worth`.
    candidates = [*words, *cores, *map("".join, pairwise(words))]
    return next((kind for kind, known in _KINDS.items() if any(map(known.has, candidates))), None)


class SensitiveFields:
    """Tells the sensitive fields of the records that follow some schemas, or none."""

    def __init__(self, schemas: Iterable[Schema | None] = (), root: str | None = None) -> None:
        """With `root`, each schema is that of a record's only field, which has this name."""
        self._schemas = [
            Record(None, [Field(root, schema)]) if root else schema for schema in schemas if schema
        ]

    def find(self, path: FieldPath) -> tuple[FieldPath, str] | None:
        """The outermost sensitive field on a path, and a sentence that says why it is."""
        schemas = self._schemas
        for end, name in enumerate(path.names, 1):
            fields = [field for schema in schemas for field in _fields_named(schema, name.lower())]
            if tags := PERSONAL_TAGS.intersection(tag.upper() for _, tagged in fields for tag in tagged):
                return FieldPath(path.names[:end]), f"its schema tags it {min(tags)}"
            if kind := sensitive_kind(name):
                return FieldPath(path.names[:end]), f"its name says that it is about {kind}"
            schemas = list(dict.fromkeys(schema for schema, _ in fields))
        return None


def _fields_named(schema: Schema, name: str) -> Iterator[tuple[Schema, frozenset[str]]]:
    """The schema and the tags of each field that a name can mean, through any unions and arrays."""
    for branch in branches_of(schema):
        if isinstance(branch, Array):
            yield from _fields_named(branch.items, name)
        elif isinstance(branch, Map):
            yield branch.items, frozenset()
        elif isinstance(branch, Record):
            fields = [field for field in branch.fields if name in (field.name.lower(), EVERY_FIELD)]
            yield from ((field.schema, field.tags) for field in fields)
            if branch.others and not fields:
                yield branch.others, frozenset()
