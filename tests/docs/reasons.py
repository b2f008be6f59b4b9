"""Finds every reason that a condition or an Event can have, by reading the controller's source.

A reason gets to Kubernetes only through parameters, fields and keys that are named `reason`. So this module follows
each value that is put into one of those back to its strings. What is read out of one has been counted on its way in.
A value that it cannot follow is an error.
"""

import ast
import importlib
import inspect
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import capmox_py

# The controller cannot import these: pyproject.toml has the layers.
_OTHER_PROGRAMS = ("__main__", "cli", "doctor", "lab", "maintenance", "onboarding", "planning")
_NAMESAKES = ("log.warning", "rule.warn")  # named like a method that takes a reason
_EXEMPT = ("response.reason", "*condition")  # an HTTP status line; a Condition on its way to `set_condition`
_NEVER_PASS_ONE = ("field", "isinstance", "suppress")  # to the class that they are given
_ANY = object()  # in a path: any element


class CannotFollow(Exception):
    def __init__(self, node):
        where = f"{node.module.__name__}, line {node.lineno}"
        super().__init__(f"{where}: cannot tell which reasons `{ast.unparse(node)}` stands for; use a constant")


def controller_modules():
    root = Path(capmox_py.__file__).parent
    names = (path.relative_to(root).with_suffix("").parts for path in sorted(root.rglob("*.py")))
    names = (".".join(["capmox_py", *parts]) for parts in names if parts[0] not in _OTHER_PROGRAMS)
    return [importlib.import_module(name.removesuffix(".__init__")) for name in names]


def reasons_in(modules):
    source = _Source(modules)
    return {reason for node in source.nodes for reason in source.put_in_by(node)} - {""}


class _Source:
    def __init__(self, modules):
        self.nodes = [node for module in modules for node in _nodes_of(module)]
        self._functions = defaultdict(list)
        self._bindings = defaultdict(list)  # by function and variable
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef):
                self._functions[node.name].append(node)
            elif isinstance(node, ast.arg):
                self._bindings[node.function, node.arg].append(node)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.function:
                self._bindings[node.function, node.id].append(node)

    def put_in_by(self, node):
        """Returns the strings that this node puts into something named `reason`."""
        match node:
            case ast.keyword("reason", x) | ast.Call(ast.Attribute(attr="setdefault"), [ast.Constant("reason"), x]):
                return self._strings(x)
            case ast.Call(ast.Name("partial"), [callee, *arguments]) | ast.Call(callee, arguments):
                self._forbid_callbacks(node, arguments)
                return [text for index in self._positions(callee) for text in self._argument(node, arguments, index)]
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return self._any_of(value for key, value in pairs if getattr(key, "value", "") == "reason")
            case ast.Attribute(_, "reason", ast.Store()) | ast.Subscript(_, ast.Constant("reason"), ast.Store()):
                return self._assigned(node) if ast.unparse(node) not in _EXEMPT else ()
            case ast.Name("reason", ast.Store()) if isinstance(node.parent.parent, ast.ClassDef):
                return self._assigned(node)
            case ast.FunctionDef(name="reason"):
                return self._returned([node])
            case ast.arguments(args=names, defaults=defaults, kwonlyargs=keywords, kw_defaults=theirs):
                pairs = [*zip(names[::-1], defaults[::-1], strict=False), *zip(keywords, theirs, strict=True)]
                return self._any_of(default for name, default in pairs if name.arg == "reason")
        return ()

    def _forbid_callbacks(self, call, arguments):
        if getattr(call.func, "id", "") in _NEVER_PASS_ONE:
            return
        for argument in [*arguments, *(keyword.value for keyword in call.keywords)]:
            if isinstance(argument, ast.Name | ast.Attribute) and self._positions(argument):
                raise CannotFollow(argument)

    def _positions(self, callee):
        """Returns where a reason stands among the arguments of whatever this may name. A method is known by name."""
        match callee:
            case ast.IfExp(_, one, other):
                return self._positions(one) | self._positions(other)
            case ast.Name("cls"):
                return _positions_of(_class_around(callee))
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                return _positions_of(getattr(_class_around(callee).__mro__[1], name))
            case ast.Attribute(ast.Name("self"), name) if hasattr(_class_around(callee), name):
                return _positions_of(getattr(_class_around(callee), name))
            case ast.Name() if bindings := self._bindings_of(callee):
                earlier = [each.parent for each in bindings if getattr(each.parent, "end_lineno", 0) < callee.lineno]
                return set().union(*(self._positions(each.value) for each in earlier if isinstance(each, ast.Assign)))
            case ast.Name() | ast.Attribute() if (found := self._global(callee)) is not None:
                return _positions_of(found)
            case ast.Name(name) | ast.Attribute(attr=name):
                functions = [f for f in self._functions[name] if isinstance(callee, ast.Attribute) or f.parent.function]
                found = set().union(*(_position_among(each.arg for each in f.args.args) for f in functions))
                return found if found and ast.unparse(callee) not in _NAMESAKES else set()
        return set()

    def _argument(self, call, arguments, position):
        for index, argument in enumerate(arguments[: position + 1]):
            if isinstance(argument, ast.Starred):
                return () if ast.unparse(argument) in _EXEMPT else self._strings(argument.value, position - index)
        if position < len(arguments):
            return self._strings(arguments[position])
        if any(not each.arg and not ast.unparse(each).startswith("**vars(") for each in call.keywords):
            raise CannotFollow(call)
        return ()

    def _strings(self, node, *path):
        """Returns what the expression can be. `path` leads into it, if it is a tuple or a table."""
        match node:
            case None | ast.Constant(None) | ast.Attribute(attr="reason") | ast.Subscript(_, ast.Constant("reason")):
                return ()
            case ast.Constant(str(text)) if not path:
                return [text]
            case ast.IfExp() | ast.BoolOp():
                return self._any_of(getattr(node, "values", None) or [node.body, node.orelse], *path)
            case ast.Tuple(elements) if path and path[0] is not _ANY:
                return self._strings(elements[path[0]], *path[1:])
            case ast.Subscript(table, key):
                return self._strings(table, key.value if isinstance(key, ast.Constant) else _ANY, *path)
            case ast.Name() if bindings := self._bindings_of(node):
                return [text for binding in bindings for text in self._assigned(binding, *path)]
            case ast.Name() | ast.Attribute() if (found := self._global(node)) is not None:
                return _elements(found, path, node)
        return self._results(node, *path)

    def _results(self, call, *path):
        match call:
            case ast.Call(ast.Name("dig"), [*_, ast.Constant("reason")]) | ast.Call(ast.Name("Field" | "field"), []):
                return self._any_of(each.value for each in call.keywords if each.arg.startswith("default"))
            case ast.Call(ast.Name("next"), [ast.GeneratorExp(element), default]):
                return self._any_of([element, default], *path)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if functions := self._functions[name]:
                return self._returned([f for f in functions if f.module is call.module] or functions, *path)
        raise CannotFollow(call)

    def _any_of(self, nodes, *path):
        return [text for node in nodes for text in self._strings(node, *path)]

    def _assigned(self, target, *path):
        match target.parent:
            case _ if isinstance(target, ast.arg) and target.arg == "reason" and not path:
                return ()
            case ast.Tuple(elements):
                return self._assigned(target.parent, elements.index(target), *path)
            case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.NamedExpr(value=value):
                return self._strings(value, *path)
        raise CannotFollow(target)

    def _returned(self, functions, *path):
        nodes = (node for function in functions for node in ast.walk(function))
        return self._any_of((node.value for node in nodes if isinstance(node, ast.Return | ast.Yield)), *path)

    def _bindings_of(self, name):
        function = name.function
        while function and (function, name.id) not in self._bindings:
            function = function.parent.function
        return self._bindings.get((function, name.id))

    def _global(self, node):
        """Returns the constant, class or function that a name such as `tasks.CLONING` has in its module."""
        if isinstance(node, ast.Attribute):
            owner = self._global(node.value)
            return getattr(owner, node.attr, None) if inspect.ismodule(owner) or inspect.isclass(owner) else None
        return vars(node.module).get(node.id) if isinstance(node, ast.Name) and not self._bindings_of(node) else None


def _nodes_of(module):
    """Returns the nodes, each with its `module`, its `parent` and the `function` that it is in."""
    nodes = [tree := ast.parse(Path(module.__file__).read_text())]
    tree.module, tree.function = module, None
    for node in nodes:
        function = node if isinstance(node, ast.FunctionDef | ast.Lambda) else node.function
        for child in ast.iter_child_nodes(node):
            if child._fields:  # Load and its like are shared, and say nothing
                child.module, child.parent, child.function = module, node, function
                nodes.append(child)
    return nodes


def _positions_of(callee):
    with suppress(TypeError, ValueError):  # not callable, or built in
        return _position_among(inspect.signature(callee).parameters)
    return set()


def _position_among(parameters):
    names = [name for name in parameters if name not in ("self", "cls")]
    return {names.index("reason")} if "reason" in names else set()


def _class_around(node):
    while node and not isinstance(node, ast.ClassDef):
        node = getattr(node, "parent", None)
    return node and getattr(node.module, node.name, None)


def _elements(value, path, node):
    if not path and isinstance(value, str):
        return [str(value)]
    if not path or not isinstance(value, dict | tuple):
        raise CannotFollow(node)
    inner = [value[path[0]]] if path[0] is not _ANY else value.values() if isinstance(value, dict) else value
    return [text for each in inner for text in _elements(each, path[1:], node)]
