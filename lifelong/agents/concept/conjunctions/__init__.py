"""What teaches conjunctive concepts: Q-learning on far more conjunctions than are kept, which grow by need."""
