"""The LaTeX commands that have an ordinary character, and the raised and lowered characters."""

import re

_NAMED = """
alpha α  beta β  gamma γ  delta δ  epsilon ε  varepsilon ε  zeta ζ  eta η  theta θ  iota ι  kappa κ
lambda λ  mu μ  nu ν  xi ξ  pi π  rho ρ  sigma σ  tau τ  upsilon υ  phi φ  varphi φ  chi χ  psi ψ
omega ω  Gamma Γ  Delta Δ  Theta Θ  Lambda Λ  Xi Ξ  Pi Π  Sigma Σ  Phi Φ  Psi Ψ  Omega Ω
to →  rightarrow →  longrightarrow ⟶  gets ←  leftarrow ←  longleftarrow ⟵  leftrightarrow ↔
Rightarrow ⇒  Longrightarrow ⟹  implies ⇒  Leftarrow ⇐  Leftrightarrow ⇔  iff ⇔  mapsto ↦
uparrow ↑  downarrow ↓  rightleftharpoons ⇌
times ×  cdot ·  div ÷  pm ±  mp ∓  ast *  circ ∘  bullet •  oplus ⊕  otimes ⊗
le ≤  leq ≤  ge ≥  geq ≥  lt <  gt >  ne ≠  neq ≠  ll ≪  gg ≫  approx ≈  sim ∼  simeq ≃  cong ≅
equiv ≡  propto ∝  perp ⊥  parallel ∥  mid |
in ∈  notin ∉  subset ⊂  subseteq ⊆  supset ⊃  supseteq ⊇  cup ∪  cap ∩  emptyset ∅
forall ∀  exists ∃  neg ¬  land ∧  wedge ∧  lor ∨  vee ∨  therefore ∴  because ∵
infty ∞  partial ∂  nabla ∇  sum ∑  prod ∏  int ∫  angle ∠  triangle △  degree °  hbar ℏ  ell ℓ
prime ′  dots …  ldots …  cdots ⋯  checkmark ✓  langle ⟨  rangle ⟩
lfloor ⌊  rfloor ⌋  lceil ⌈  rceil ⌉  % %  $ $  & &  # #  _ _  { {  } }  | ‖
"""

SYMBOLS: dict[str, str] = {
    **{f"\\{name}": sign for name, sign in re.findall(r"(\S+) (\S)", _NAMED)},
    **dict.fromkeys((r"\,", r"\;", r"\:", "\\ ", r"\quad", r"\qquad", "~"), " "),
    **dict.fromkeys((r"\left", r"\right", r"\!", r"\displaystyle"), ""),
}
FUNCTIONS = {"sin", "cos", "tan", "cot", "log", "ln", "exp", "min", "max", "det", "gcd", "lim"}
SUPERSCRIPTS = dict(
    zip("0123456789+-=()abcdeijkmnptxyT∘′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉⁱʲᵏᵐⁿᵖᵗˣʸᵀ°′", strict=True)
)
SUBSCRIPTS = dict(zip("0123456789+-=()aeijkmnptx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑᵢⱼₖₘₙₚₜₓ", strict=True))
DOUBLE_STRUCK = dict(zip("CNQRZ", "ℂℕℚℝℤ", strict=True))
