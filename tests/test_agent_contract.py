"""What every agent with discrete actions must do. A new entry in `AGENTS` is tested here without further ado."""

import pytest
from lives import learned, measured, returns
from toy_envs import Faulty, course, toy

from lifelong import Life, LifelongError
from lifelong.agents import AGENTS, agent_class

CHOOSERS = [name for name in AGENTS if getattr(agent_class(name), "discrete_actions", True)]
LEARNERS = [name for name in CHOOSERS if name != "random"]
every_agent = pytest.mark.parametrize("agent", CHOOSERS)
every_learner = pytest.mark.parametrize("agent", LEARNERS)

# Shared and new sensors, masks, truncation, a stage that ends inside an episode, and a task that returns.
MIXED = course(
    toy("Cue", steps=50, kwargs={"length": 3}),
    toy("Faulty", steps=70),
    toy("Masked", steps=40),
    {"name": "cue", "episodes": 5},
    eval_every_steps=1000,
)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """For each agent, a life through MIXED that nothing disturbed."""
    lives = {}

    def get(agent):
        if agent not in lives:
            lives[agent] = Life(tmp_path_factory.mktemp("unbroken") / "life.db")
            lives[agent].train(MIXED, agent=agent, seed=3)
        return lives[agent]

    return get


@every_learner
def test_learns_a_trivial_task(life, agent):
    life.train(course(toy("Cue", steps=400)), agent=agent)
    assert returns(life) == {"cue": 1}


@every_agent
def test_a_seed_decides_all_however_often_it_evaluates(life, unbroken, agent):
    life.train(MIXED, agent=agent, seed=3, eval_every_steps=7, eval_episodes=2)
    assert learned(life) == learned(unbroken(agent))


@every_agent
@pytest.mark.parametrize(("fault", "stop"), [("ctrl-c", KeyboardInterrupt), ("exception", LifelongError)])
def test_resumes_exactly_from_the_store(life, unbroken, monkeypatch, agent, fault, stop):
    with monkeypatch.context() as patch, pytest.raises(stop):
        patch.setattr(Faulty, "fault", fault)
        patch.setattr(Faulty, "only_training", True)
        life.train(MIXED, agent=agent, seed=3, checkpoint_seconds=0 if fault == "exception" else 100)
    assert life.checkpoints()[-1]["life_step"] == 50 + (48 if fault == "exception" else 52)
    life.train(MIXED)
    assert learned(life) == learned(unbroken(agent))
    assert measured(life) == measured(unbroken(agent))


@every_agent
def test_evaluation_repeats_the_last_row_and_writes_nothing(unbroken, agent):
    life = unbroken(agent)
    before = life.path.read_bytes()
    assert returns(life) == {name: cell.mean_return for name, cell in measured(life)[0][-1].items()}
    assert life.path.read_bytes() == before


@every_agent
def test_works_without_labels_or_says_that_it_cannot(life, agent):
    if getattr(agent_class(agent), "needs_labels", False):
        with pytest.raises(LifelongError, match="cannot work without task labels"):
            life.train(MIXED, agent=agent, labels=False)
        assert not life.path.exists()
    else:
        stages = life.train(MIXED, agent=agent, labels=False)["stages"]
        assert [stage["steps"] for stage in stages] == [50, 70, 40, 15]


@every_agent
def test_only_legal_values_pass_in_any_space(life, agent):
    """The environments raise on an action that is masked or outside their space."""
    pairs = [("from 2", "from -1"), ("nested", "multi"), ("unbounded", "binary"), ("huge", "two")]
    tasks = [
        toy("Spaces", seen, 50, kwargs={"observations": seen, "actions": done}, score_range=[0, 1])
        for seen, done in pairs
    ]
    tasks[0]["sensors"] = ["card"]
    tasks += [
        toy("Masked", "mask in info", 50),
        toy("Masked", "mask by method", 50, kwargs={"by_method": True}),
        {"env": "Blackjack-v1", "steps": 50},
        {"env": "Pendulum-v1", "steps": 50, "bins": 3, "max_episode_steps": 10},
        {"env": "lifelong/TicTacToe-v0", "steps": 50, "score_range": [-1, 1]},
    ]
    stages = life.train(course(*tasks, eval_every_steps=1000), agent=agent, eval_episodes=1)["stages"]
    assert [stage["steps"] for stage in stages] == [50] * len(tasks)


@every_agent
def test_an_untrained_evaluation_ends_where_the_environment_has_no_limit(unbroken, agent):
    cliff = course({"env": "CliffWalking-v1", "steps": 0, "score_range": [-1000, -13]})
    (result,) = unbroken(agent).evaluate(curriculum=cliff, episodes=1, checkpoint=0)["tasks"]
    assert -100 * 1000 <= result["mean_return"] <= -13


@pytest.mark.parametrize("agent", [name for name in LEARNERS if name != "ppo"])  # Its policy has no Q-values.
@pytest.mark.parametrize(("terminates", "value"), [(False, 10), (True, 1)])
def test_only_termination_ends_bootstrapping(life, agent, terminates, value):
    """One state, a reward of 1, a limit of 5 steps and a discount of 0.9."""
    quick = {"target_every_steps": 5, "learning_rate": 0.05 if agent == "dynamic" else 0.01}
    task = toy("Constant", steps=300 if terminates else 700, kwargs={"terminates": terminates}, eval_episodes=1)
    life.train(
        course(task), agent=agent, settings={"discount": 0.9} | (quick if agent.startswith(("dqn", "dynamic")) else {})
    )
    policy = life.policy()
    if hasattr(policy.inner, "explain"):
        (q,) = policy.explain([1]).q.values()
    else:
        (q,) = policy.inner.values(policy.codec.percept([1]))
    assert q == pytest.approx(value, rel=0.05)
