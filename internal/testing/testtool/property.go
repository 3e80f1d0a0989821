package testtool

import (
	"flag"
	"strconv"
	"testing"
)

// QuickChecks makes a test's rapid properties run this many seeded cases. The long
// form runs fifty times as many, from a new seed.
func QuickChecks(t *testing.T, count int) {
	t.Helper()
	settings := map[string]string{"rapid.checks": strconv.Itoa(count), "rapid.seed": "1", "rapid.nofailfile": "true"}
	if Soak() {
		settings["rapid.checks"] = strconv.Itoa(50 * count)
		settings["rapid.seed"] = "0"
	}
	for name, value := range settings {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
}
