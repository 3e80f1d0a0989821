//go:build ruleguard

// Package gorules has the rules that keep each statement to one job. golangci-lint
// runs them through gocritic's ruleguard: see .golangci.yml.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

func mixedOperators(m dsl.Matcher) {
	m.Match(`$_ && $_ || $_`, `$_ || $_ && $_`).
		Report(`mixed-operators: put brackets around the && part, or give it a name`)
}

// A swap is allowed, and so are the results of one call.
func parallelAssignment(m dsl.Matcher) {
	m.Match(`$a, $b = $x, $y`).
		Where(m["a"].Text != m["y"].Text || m["b"].Text != m["x"].Text).
		Report(`parallel-assignment: give each assignment a line of its own`)
	m.Match(`$_, $_, $_, $*_ = $_, $_, $_, $*_`, `$_, $_, $*_ := $_, $_, $*_`).
		Report(`parallel-assignment: give each assignment a line of its own`)
}

// The clause before the condition may declare variables, or store a call's error, as in
// "if n, err = f(); err != nil". Any other statement goes on the line above.
func sideEffectInHeader(m dsl.Matcher) {
	// Only the first clause has the if or the switch itself as its parent: the others are in a block.
	m.Match(
		`$*_, $last = $*_`, `$last++`, `$last--`, `$last <- $_`,
		`$last += $_`, `$last -= $_`, `$last *= $_`, `$last /= $_`, `$last %= $_`,
		`$last |= $_`, `$last &= $_`, `$last ^= $_`, `$last &^= $_`, `$last <<= $_`, `$last >>= $_`,
	).
		Where(!m["last"].Type.Is("error") &&
			(m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt") || m["$$"].Node.Parent().Is("TypeSwitchStmt"))).
		Report(`side-effect-in-header: move this statement to the line above`)
	m.Match(
		`if $_($*_); $_ { $*_ }`,
		`if $_($*_); $_ { $*_ } else { $*_ }`,
		`if $_($*_); $_ { $*_ } else if $*_ { $*_ }`,
		`switch $_($*_); { $*_ }`,
		`switch $_($*_); $_ { $*_ }`,
	).
		Report(`side-effect-in-header: move the call to the line above`)
}
