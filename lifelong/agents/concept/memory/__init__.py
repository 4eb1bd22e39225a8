"""Memory within an episode: earlier readings and actions, which become sensors once they are seen to pay."""
