"""Case files and ledgers as people type and save them."""

import json
import re
import textwrap

import pytest

from rnnconform.results.errors import InputError
from rnnconform.runner.plan import Plan, Settings
from rnnconform.suite.case import Case
from rnnconform.suite.loading import json_schema, load
from rnnconform.suite.selection import selector

CLEAN = """\
cases:
  - name: mine
    cell: lstm
    units: 20
    bias: false
    matrix:
      scale: [0.001, 2]
      direction: [forward]
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "déjà vu" / "my.rnn.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return [written.case for written in Plan(Settings()).load([path.parent])]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace(": ", ":\t"),
        "# 長短期記憶, شبكة\n---\n" + CLEAN + "...\n",
        CLEAN.replace("lstm", "LSTM").replace("forward", "Forward").replace("false", "False"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("20", '"20"').replace("0.001", "'0.001'"),
        CLEAN.replace("false", "no"),
        CLEAN + "    projection: off\n    head:\n",
        "x-base: &base {cell: lstm, units: 7}\n" + CLEAN.replace("cell: lstm", "<<: *base"),
    ],
)
def test_gives_the_clean_files_cases(read, content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize("name", ["no", "1e3", "007", "<b>[x]</b>/../y", "名前 и имя"])
def test_a_name_stays_text(read, name):
    assert read(f"cases:\n  - name: {name}\n    cell: gru\n")[0].name == name


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("unit: 3", 4, "did you mean 'units'"),
        ("hidden_size: 3", 4, "PyTorch's name.*'units'"),
        ("num_layers: 3", 4, "'layers'"),
        ("return_sequences: true", 4, "Keras' name.*'returns: sequence'"),
        ("batch_first: true", 4, "'batch_order: batch_first'"),
        ("direction: bidirectonal", 4, "did you mean 'bidirectional'"),
        ("options:\n  keras:\n    unrol: true", 6, "did you mean 'unroll'"),
        ("units: 3\nunits: 4", 5, "duplicate key 'units', first on line 4"),
        ("units: many", 4, "'units' cannot be 'many'.*integer"),
        ("units: 0", 4, "greater than 0"),
        ("scale: nan", 4, "'scale' cannot be"),
        ("steps: [1, 2]", 4, "under 'matrix'"),
        ("reset_after: false", 4, "does not apply to cell lstm"),
        ("reset_after: true", 4, "does not apply to cell lstm"),
        ("merge: sum", 4, "does not apply without a bidirectional layer"),
        ("activation: {name: relu, alpha: 2}", 4, "'alpha' does not apply to relu"),
        ("layers: 3\nunits: [4, 5]", 5, "lists 2 values but 'layers' is 3"),
        ("lengths: [9, 1, 1]", 4, "only 6 'steps'"),
        ("batch: 3\nlengths: [2, 1]", 5, "2 values but 'batch' is 3"),
        ("chunks: 7", 4, "more than the 6 'steps'"),
        ("checks: [training]", 4, "needs a classifier"),
        ("expect: {shapes: {h.1: [1, 3, 4]}}", 4, "no tensor 'h.1'"),
        ("expect: {params: {pytorch: 3}}", 4, "did you mean 'torch'"),
        ("expect: {error: {match: '('}}", 4, "not a regular expression"),
        ("targets: [pytorch]", 4, "did you mean 'torch'"),
        ("units: 2\nmatrix:\n  units: [3]", 6, "both inside and outside"),
        ("matrix:\n  hidden_size: [3]", 5, "PyTorch's name"),
        ("matrix:\n  units: 3", 5, "should be a list"),
        ("matrix:\n  units: [3, 3]", 2, "two cases are named"),
        ("matrix:\n  chunks: [1, 9]", 5, "drop that combination with 'exclude'"),
        ("matrix: {units: [3, 4]}\nexclude:\n  - units: 5", 6, "no case here has units: 5"),
        ("matrix: {units: [3]}\nexclude: [{units: 3}]", 5, "leaves no case"),
        ("units: 100000", 4, "parameters is past the limit"),
        ("layers: 1000000000000", 4, "layers is past the limit"),
        ("batch: 1000000000", 4, "input values is past the limit"),
        ("steps: 1000000", 4, "steps is past the limit"),
        (
            f"matrix: {{seed: {list(range(400))}, steps: {list(range(400))}}}",
            4,
            "cases in one matrix is past the limit",
        ),
        ("tags: " + "[" * 100_000, 4, "nesting is past the limit"),
        ("tags: !!python/name:os.system", 4, "has no meaning"),
        ("tags: &a [*a]", 4, "no anchor"),
        ("name2: [", 5, "not valid YAML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_gets_its_line_and_the_way_out(read, lines, line, words):
    with pytest.raises(InputError, match=rf"my\.rnn\.yaml:{line}: .*{words}") as raised:
        read("cases:\n  - name: mine\n    cell: lstm\n" + textwrap.indent(lines, "    ") + "\n")
    assert "\n" not in str(raised.value)


ALIASES = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        ("name: a\ncell: lstm\n", "must start with 'cases:'"),
        ("- name: a\n", "must start with 'cases:'"),
        ("case: []\n", "did you mean 'cases'"),
        ("cases:\n  - name: a\n", "'cell' is missing"),
        ("cases: [{name: '', cell: gru, matrix: {units: [1, 2]}}]", "'name' cannot be ''"),
        ("cases:\n\t- name: a\n", "tab"),
        (CLEAN.replace("cell: ", "cell:\N{NO-BREAK SPACE}"), "no-break space"),
        (CLEAN + "---\n" + CLEAN, "second document"),
        (("# café\n" + CLEAN).encode("cp1252"), "not UTF-8"),
        ("cases: [{name: a, cell: gru, projection: 2}]", "does not apply to cell gru"),
        (ALIASES, "aliases expanded, is past the limit"),
        (b"#" * 17_000_000, "size is past the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_faulty_file_gets_its_cause(read, content, words):
    with pytest.raises(InputError, match=rf"my\.rnn\.yaml:\d+: .*{words}"):
        read(content)


def places(error):
    return re.findall(r"^.*[/\\](\S+:\d+): ", str(error), re.MULTILINE)


@pytest.mark.parametrize(
    ("lines", "wrong"),
    [
        ("unit: 3\nsteps: many\nbias: true\ndirection: sideways\ntargets: [pytorch]", [4, 5, 7, 8]),
        ("chunks: 7\nmerge: sum\nreset_after: false\nlengths: [9]", [4, 5, 6, 7]),
        ("units: 3\nunits: 4\nsteps: -1", [5, 6]),
        ("layers: 1000000000000\nchunks: 7", [4, 5]),
        ("head: {unit: 3}", [4]),
        ("head: {width: 3}", [4, 4]),
        ("unit: 3\nmatrix:\n  seed: [1, 2, 3]\n  steps: [1, many, few]", [4, 7, 7]),
        ("matrix:\n  seed: [1, 2, 3]\n  chunks: [1, 8, 9]", [6]),
        ("name2: a\nmatrix: {units: [3, 4]}\nexclude:\n  - units: 5\n  - unit: 3", [4, 7, 8]),
        ("coverage: 9\nsteps: many\nhead: {activation: relu}\nmatrix: {head.units: [2]}", [4, 5]),
        ("include:\n  - {steps: many}\n  - {chunks: 7}\n  - {chunks: 8}", [5, 6, 7]),
        (f"unit: 3\nmatrix:\n  steps: {[*range(299), 'many']}\n  seed: {list(range(300))}", [4, 6]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_mistake_of_a_case_is_listed_once(read, lines, wrong):
    with pytest.raises(InputError) as raised:
        read("cases:\n  - name: mine\n    cell: lstm\n" + textwrap.indent(lines, "    ") + "\n")
    assert places(raised.value) == [f"my.rnn.yaml:{line}" for line in wrong]


def test_each_mistake_of_a_ledger_is_listed(tmp_path):
    (ledger := tmp_path / "bugs.yaml").write_text(
        textwrap.dedent("""\
        - id: a
          step: orb
          targets: [troch]
          fault: mask_ignred
          when:
            cel: gru
            steps: {min: NaN}
          reason: r
        - {id: a, reason: r, where: here}
        """)
    )
    with pytest.raises(InputError) as raised:
        Plan(Settings(known=[ledger])).read_ledgers()
    assert places(raised.value) == [f"bugs.yaml:{line}" for line in (2, 3, 4, 6, 7, 9, 9, 9, 9)]


@pytest.mark.parametrize(("files", "each"), [(1, 50), (1, 51), (3, 20), (60, 1), (2, 500)])
def test_at_most_fifty_mistakes_are_listed(tmp_path, files, each):
    for file in range(files):
        (tmp_path / f"{file}.rnn.yaml").write_text("cases:\n" + "  - {name: a, cell: gur}\n" * each)
    with pytest.raises(InputError) as raised:
        load([tmp_path])
    assert len(places(raised.value)) == 50
    assert ("may be more" in str(raised.value)) == (files * each > 50)


NAME = 'a/b "c" \\ud83d \N{GRINNING FACE} \t\x7f\x85 \u2028 é: #'
DUMPED = {"cases": [{"name": NAME, "cell": "gru", "scale": 1e-05, "bias": False, "head": None, "tags": ["null"]}]}
STYLES = [{}, {"indent": "\t"}, {"indent": 0}, {"separators": (",", ":")}, {"ensure_ascii": False, "sort_keys": True}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("style", STYLES, ids=str)
def test_json_as_python_writes_it(tmp_path, style, encoding):
    (tmp_path / "my.rnn.json").write_text(json.dumps(DUMPED, **style).replace("/", "\\/"), encoding)
    assert [one.case for one in load([tmp_path])] == [
        Case(name=NAME, cell="gru", scale=1e-5, bias=False, tags=["null"])
    ]


@pytest.mark.parametrize("number", ["inf", "-inf", "nan"])
def test_a_mistake_in_json_has_its_line(read, number):
    with pytest.raises(InputError, match=r":6: 'clip' cannot be .*(finite|greater)"):
        read(json.dumps({"cases": [{"name": NAME, "cell": "gru", "clip": float(number)}]}, indent="\t").encode())


def test_a_ledger_in_json(tmp_path):
    entry = {"id": "a", "reason": NAME, "step": "ort", "fault": "mask_ignored", "when": {"steps": {"max": 1e999}}}
    (ledger := tmp_path / "bugs.json").write_text(json.dumps([entry], indent="\t"))
    assert Plan(Settings(known=[ledger])).bugs(["a"])[0].reason == NAME


def test_matrix_exclude_and_include(read):
    cases = read("""
        cases:
          - name: m
            cell: gru
            matrix:
              units: [[64, 32], 8]
              options.keras.unroll: [false, yes]
            exclude: [{units: 8, options.keras.unroll: true}]
            include: [{cell: rnn}]
        """)
    assert [(case.name, case.layers, case.options.keras.unroll) for case in cases] == [
        ("m[units:64-32][options.keras.unroll:false]", 2, False),
        ("m[units:64-32][options.keras.unroll:true]", 2, True),
        ("m[units:8][options.keras.unroll:false]", 1, False),
        ("m[cell:rnn]", 1, False),
    ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("targets: [torch], reason: r", "'fault', 'error' or both"),
        ("targets: [torch], reason: r, fault: mask_ignred", "did you mean 'mask_ignored'"),
        ("targets: [torch], fault: mask_ignored", "'reason' is missing"),
        ("targets: [troch], reason: r, fault: mask_ignored", "did you mean 'torch'"),
        ("targets: [torch], reason: r, fault: mask_ignored, versions: {torch: new}", "not a version range"),
        ("targets: [torch], reason: r, fault: mask_ignored, versions: {pytorch: '>1'}", "did you mean 'torch'"),
        ("targets: [torch], reason: r, fault: mask_ignored, when: {cel: gru}", "did you mean 'cell'"),
        ("targets: [torch], reason: r, fault: mask_ignored, when: {cell: lsmt}", "did you mean 'lstm'"),
        ("targets: [torch], reason: r, error: {stage: runs}", "did you mean 'run'"),
    ],
)
def test_a_faulty_ledger_entry(tmp_path, fields, words):
    ledger = tmp_path / "bugs.yaml"
    ledger.write_text(f"known:\n  - {{id: a, {fields}}}\n")
    with pytest.raises(InputError, match=rf"bugs\.yaml:2: .*{words}"):
        Plan(Settings(known=[ledger])).read_ledgers()


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [("a b", ["a b"]), ("GRU", ["gru", "gru[x:1]"]), ("gru", ["gru"]), ("not (gru or b)", ["c"]), ("slow", ["c"])],
)
def test_keywords(expression, wanted):
    cases = [Case(name=name, cell="gru", tags=["slow"] * (name == "c")) for name in ("a b", "gru", "gru[x:1]", "c")]
    selected = selector(expression, {case.name for case in cases})
    assert [case.name for case in cases if selected(case, "torch")] == wanted


@pytest.mark.parametrize("expression", ["a and", "exit()", "a b", "(a"])
def test_keywords_that_make_no_sense(expression):
    with pytest.raises(InputError, match=re.escape(expression)):
        selector(expression, set())


def test_the_schema_publishes_every_default():
    fields = json_schema()["$defs"]["CaseEntry"]["properties"]
    assert [name for name, field in fields.items() if "default" not in field] == ["name", "cell"]
    assert all(field["description"] for field in fields.values())
