"""A signature as JSON values, and back."""

from typing import Any

from lifelong.percepts import Image, Sensor, Signature


def signature_state(signature: Signature) -> dict[str, Any]:
    sensors = [{"name": each.name, "categories": each.categories, "start": each.start} for each in signature.sensors]
    bounds = {"bounds": list(map(list, signature.bounds))} if signature.continuous else {}
    images = {"images": [each.to_json() for each in signature.images]} if signature.images else {}
    return {"sensors": sensors, "actions": list(signature.actions), **bounds, **images}


def signature_from_state(state: dict[str, Any]) -> Signature:
    sensors = (Sensor(each["name"], each["categories"], each["start"]) for each in state["sensors"])
    bounds, images = map(tuple, state.get("bounds", ())), map(Image.from_json, state.get("images", ()))
    return Signature(tuple(sensors), tuple(state["actions"]), tuple(bounds), tuple(images))
