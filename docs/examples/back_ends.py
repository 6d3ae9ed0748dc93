"""How the samples of MAB Phased Q-learning grow with the number of actions."""

import fastpac as fp

BACK_ENDS = [fp.Naive, fp.MedianElimination, fp.SuccessiveElimination]

print("actions", *(bandit.__name__ for bandit in BACK_ENDS), sep=" | ")
for n_actions in (2, 8, 32, 128, 512):
    mdp = fp.models.random_sparse(5, n_actions, 5)
    learners = [fp.BanditPhasedQ(gamma=0.5, epsilon=0.02, bandit=bandit) for bandit in BACK_ENDS]
    millions = [learner.run(mdp, seed=0).samples / n_actions / 1e6 for learner in learners]
    print(n_actions, *(f"{count:,.0f}" for count in millions), sep=" | ")
