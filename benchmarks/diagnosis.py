"""The processor time of a diagnosis. Run: OMP_NUM_THREADS=1 python benchmarks/diagnosis.py"""

import time

from rnnconform.faults import FAULTS
from rnnconform.judge.diagnosis import diagnose
from rnnconform.reference.expectation import expect
from rnnconform.reference.forward import run
from rnnconform.suite.case import Case
from rnnconform.suite.setups import setup_of

CASES = [
    Case(name="LSTM, the default sizes", cell="lstm"),
    Case(name="GRU, 4 layers, 30 steps", cell="gru", layers=4, steps=30),
    Case(name="LSTM, 3 bidirectional layers, 20 steps", cell="lstm", layers=3, direction="bidirectional", steps=20),
    Case(name="LSTM, 64 and 32 units, 32 rows of 10 steps", cell="lstm", units=(64, 32), batch=32, steps=10),
    Case(name="LSTM, 2 layers of 512 units, 100 steps", cell="lstm", layers=2, units=512, features=512, steps=100),
]
ERRORS = [("second_bias_dropped",), ("gates_permuted", "weights_rounded_to_float16"), ()]


def main() -> None:
    print("| network | one fault | two faults | an error that no fault describes |\n|---|---|---|---|")
    for case in CASES:
        setup, cells = setup_of(case), []
        expectation = expect(setup)
        for names in ERRORS:
            faulted = setup if names else setup.with_stimulus(x=1.1 * setup.stimulus.x)
            for name in names:
                faulted = FAULTS[name].variants(faulted)[0].apply(faulted)
            observed, start = run(faulted), time.process_time()
            diagnosis = diagnose(setup, observed, expectation)
            named = any(set(one.faults) == set(names) for one in diagnosis.explanations)
            remarks = ", not named" * (bool(names) and not named) + ", stopped early" * diagnosis.stopped_early
            cells.append(f"{time.process_time() - start:.2f} s{remarks}")
        print(f"| {' | '.join([case.name, *cells])} |")


if __name__ == "__main__":
    main()
