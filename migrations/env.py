"""Runs the revisions on the connection that `lifelong.store.migrate` hands over, inside its one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True, render_as_batch=True)
context.run_migrations()
