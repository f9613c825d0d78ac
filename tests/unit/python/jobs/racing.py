"""Alternates between two call chains as fast as it can. A stack that mixes an a with a b never existed."""

import sys


def a2():
    pass


def a1():
    a2()


def a():
    a1()


def b2():
    pass


def b1():
    b2()


def b():
    b1()


def calls():
    while True:
        a()
        b()


def a_generator():
    while True:
        yield a1()


def b_generator():
    while True:
        yield b1()


def a_resume(generator):
    next(generator)


def b_resume(generator):
    next(generator)


def generators():
    first, second = a_generator(), b_generator()
    while True:
        a_resume(first)
        b_resume(second)


def a_raise():
    raise KeyError


def b_raise():
    raise KeyError


def a_catch():
    try:
        a_raise()
    except KeyError:
        a2()


def b_catch():
    try:
        b_raise()
    except KeyError:
        b2()


def exceptions():
    while True:
        a_catch()
        b_catch()


print("{}", flush=True)
globals()[sys.argv[1]]()
