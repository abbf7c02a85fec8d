"""MOSEK without a licence. With one, the conformance suite runs on it as on any other solver."""

from dataclasses import replace

import pytest
from conformance.support import direct, on_the_boundary, small
from solvers.mosek_tasks import solve_file

from kdrra_opt import Box, InputError, SolverOptions, Status, Surrogate, build_model
from kdrra_opt.formulations import FORMULATIONS
from kdrra_opt.solvers.backend import Licence
from kdrra_opt.solvers.mosek import Mosek
from kdrra_opt.solvers.translate import Translation

mosek = pytest.importorskip("mosek", reason="mosek is not installed")


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Real tasks, whose optimiser is replaced by writing the task and solving the file elsewhere."""

    class Task(mosek.Task):
        def optimize(self):
            self.writedata(str(tmp_path / "model.task"))
            self.outcome, discrete = solve_file(tmp_path / "model.task"), self.getnumintvar() > 0
            kind, self.solved = (
                mosek.soltype.itg if discrete else mosek.soltype.itr,
                self.outcome.status.found,
            )
            self.best = mosek.solsta.integer_optimal if discrete else mosek.solsta.optimal
            self.putxx(
                kind, self.outcome.values[: self.getnumvar()] if self.solved else [0] * self.getnumvar()
            )
            if self.outcome.duals is not None:
                self.puty(kind, self.outcome.duals[: self.getnumcon()])
            return mosek.rescode.ok

        def getprosta(self, kind):
            return mosek.prosta.prim_feas if self.solved else mosek.prosta.prim_infeas

        def getsolsta(self, kind):
            return self.best if self.solved else mosek.solsta.prim_infeas_cer

        def getdualobj(self, kind):
            return self.outcome.bound

    monkeypatch.setattr(mosek, "Task", Task)


@pytest.mark.usefixtures("stand_in")
@pytest.mark.parametrize("name", list(FORMULATIONS))
@pytest.mark.parametrize("changes", [{}, {"cost": "l2", "shifts": 2}, {"radius": 0, "integers": 1}])
def test_the_task_read_back_has_the_models_optimum(name, changes):
    instance = small(1, **changes)
    if FORMULATIONS[name].evaluates:
        instance = on_the_boundary(instance)
    variants = {"surrogate": Surrogate.parse("squared-hinge")} if name == "envelope" else {}
    result, expected = (direct(instance, name, solver, **variants) for solver in ("mosek", "auto"))
    assert (result.status, result.solver) == (Status.OPTIMAL, "mosek")
    assert result.cost == pytest.approx(expected.cost, abs=1e-5)


@pytest.mark.usefixtures("stand_in")
def test_an_infeasible_task():
    instance = replace(small(1), actions=Box(*small(1).points[[0, 0]]))
    assert direct(instance, "hinge", "mosek").status == Status.INFEASIBLE


def test_the_licence_decides_the_status(capfd):
    licensed = Mosek.licence() is Licence.FULL
    assert direct(small(), "hinge", "mosek").status == (Status.OPTIMAL if licensed else Status.UNLICENSED)
    assert capfd.readouterr() == ("", "")


def test_options_and_the_start_reach_the_task():
    model = build_model(small(), "miqcp")
    model.shift[0].z.set_values(dict.fromkeys(range(8), 1))
    program = Translation(model).program
    backend = Mosek(
        program, SolverOptions(7, 0.25, 2, 5, warm_start=True, native={"MSK_IPAR_MIO_MAX_NUM_SOLUTIONS": 3})
    )
    backend.transfer()
    task, real, whole = backend.task, mosek.dparam, mosek.iparam
    assert [task.getdouparam(name) for name in (real.optimizer_max_time, real.mio_tol_rel_gap)] == [7, 0.25]
    names = whole.num_threads, whole.mio_seed, whole.mio_max_num_solutions
    assert [task.getintparam(name) for name in names] == [2, 5, 3]
    assert program.integer @ task.getxx(mosek.soltype.itg) == 8
    with pytest.raises(InputError, match="no option 'tolerence'"):
        Mosek(program, SolverOptions(native={"tolerence": 1})).transfer()
