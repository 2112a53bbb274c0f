from tests.storage.conftest import folder_store, ids, no_real_cloud, root, run, to_cold, unprivileged  # noqa: F401
