"""Times `audit` and `solve --robust`, with the compile cache warm: python benchmarks/audit.py"""

import time

import bellmark as bm

AUDITS = {
    "jackpot": {},
    "jackpot, with a loop": {"cells.t.ends": False},
    "classic": {},
    "inventory": {},
    "gym:Taxi-v4": {},
    "gym:FrozenLake8x8-v1": {},
    "hospital": {},
}


def seconds(call, *arguments, **keywords):
    began = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - began


def whole_audit(mdp):
    return bm.audit(mdp).to_dict()  # some parts are worked out only when read


if __name__ == "__main__":
    whole_audit(bm.load("classic", step_reward=-3))  # loads the kernels
    for name, settings in AUDITS.items():
        mdp = bm.load(name.split(",")[0], **settings)
        audit, robust = seconds(whole_audit, mdp), seconds(bm.solve, mdp, robust=0.1)
        print(f"{name:24}audit {audit:6.2f} s   robust solve {robust:6.3f} s")
