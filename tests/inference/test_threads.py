"""Callers share the cores."""

from concurrent.futures import ThreadPoolExecutor

from pystruct_distro.inference.threads import n_threads, using_threads


def test_a_second_caller_gets_one_thread_until_the_first_is_done():
    def asked():
        with using_threads(3):
            return n_threads()

    with ThreadPoolExecutor(1) as pool:
        with using_threads(2):
            assert (asked(), pool.submit(asked).result(), n_threads()) == (3, 1, 2)
        assert pool.submit(asked).result() == 3
