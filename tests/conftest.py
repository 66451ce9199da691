import matplotlib

matplotlib.use("agg")


def pytest_addoption(parser):
    parser.addoption("--random-models", type=int, default=48, help="how many random models to check")


def pytest_generate_tests(metafunc):
    if "model_seed" in metafunc.fixturenames:
        metafunc.parametrize("model_seed", range(metafunc.config.getoption("random_models")))
