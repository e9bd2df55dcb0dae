"""The faults. Each strikes all the set-ups in the same way, and restarts what it killed."""

import time


def kill_application(setups, _, random):
    index = random.randrange(2)
    for setup in setups:
        setup.kill_applications(index)


def kill_proxy(setups, _, random):
    """Of replicas, any one or more."""
    chosen = random.sample(range(3), random.randint(1, 3))
    victims = dict.fromkeys(setup.proxies[index % len(setup.proxies)]
                            for setup in setups if setup.proxies for index in chosen)
    for proxy in victims:
        proxy.kill()
    for proxy in victims:
        proxy.start()


def cut_link(setups, _, random):
    """It first swallows what goes one way, both ways or neither."""
    directions = random.choice([(), ("up",), ("down",), ("up", "down")])
    for setup in setups:
        for pipe in list(setup.link.pipes):
            for direction in directions:
                getattr(pipe, direction).hold()
    time.sleep(random.uniform(0, 0.03))
    for setup in setups:
        setup.link.cut()


def kill_broker(_, broker, __):
    broker.restart()


FAULTS = {"application": kill_application, "proxy": kill_proxy, "link": cut_link,
          "broker": kill_broker}
