# The expression is parsed and walked, never evaluated, so it can do nothing but arithmetic.
metadata:
  actionId: arithmetic
run:
  python:
    timeout: 10
    script: |
      import ast, json, math, operator, sys

      OPERATORS = {
          ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
          ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: math.pow,
          ast.UAdd: operator.pos, ast.USub: operator.neg,
      }
      CONSTANTS = {"pi": math.pi, "e": math.e}
      FUNCTIONS = {name: getattr(math, name) for name in "sqrt sin cos tan log log10 exp ceil floor pow".split()}
      FUNCTIONS.update(abs=abs, round=round, min=min, max=max)

      def value(node):
          if isinstance(node, ast.Constant) and type(node.value) in (int, float):
              return node.value
          if isinstance(node, ast.Name) and node.id in CONSTANTS:
              return CONSTANTS[node.id]
          if isinstance(node, ast.UnaryOp) and type(node.op) in OPERATORS:
              return OPERATORS[type(node.op)](value(node.operand))
          if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
              return OPERATORS[type(node.op)](value(node.left), value(node.right))
          if isinstance(node, ast.Call) and getattr(node.func, "id", None) in FUNCTIONS and not node.keywords:
              return FUNCTIONS[node.func.id](*map(value, node.args))
          raise ValueError("only arithmetic is allowed")

      expression = "{{ get('expression') }}"
      try:
          print(json.dumps({"result": value(ast.parse(expression.strip(), mode="eval").body)}))
      except (ArithmeticError, SyntaxError, TypeError, ValueError) as error:
          sys.exit(f"Cannot work out {expression}: {error}")
