package partition

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSpellingsAreSafeAndDecode(t *testing.T) {
	tricky := rapid.StringOfN(rapid.RuneFrom([]rune("aAkK\u212aßẞsıİσςé\u0301%41. /\\:\x00\n_\ufffd")), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string]string{Fold(HiveNull): "", Fold(flatNull): ""}
		for _, key := range rapid.SliceOfDistinct(rapid.OneOf(tricky, rapid.StringN(1, 20, -1)), rapid.ID).Draw(t, "keys") {
			placed := false
			for _, spelling := range (Scheme{Layout: Hive}).Spellings(key) {
				if decoded, err := url.PathUnescape(spelling); err != nil || decoded != key {
					t.Fatalf("%q decodes to %q, not %q", spelling, decoded, key)
				}
				if strings.ContainsAny(spelling, "<>:\"/\\|?*\x00\n") || strings.TrimRight(spelling, ". ") != spelling {
					t.Fatalf("%q is no name on Windows", spelling)
				}
				if _, taken := owners[Fold(spelling)]; !taken && !placed {
					owners[Fold(spelling)] = key
					placed = true
				}
			}
			if !placed {
				t.Fatalf("%q has no free name among %q", key, owners)
			}
		}
	})
}
