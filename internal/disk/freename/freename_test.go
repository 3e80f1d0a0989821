package freename

import "testing"

func TestFindTakesTheNextNumberInFewLooks(t *testing.T) {
	taken := map[string]bool{}
	for want := 1; want <= 1000; want++ {
		looks := 0
		name, err := Find("a.b/c.csv", func(name string) (bool, error) { looks++; return taken[name], nil })
		if err != nil || name != Numbered("a.b/c.csv", want) || looks > 22 {
			t.Fatalf("copy %d is %q, after %d looks: %v", want, name, looks, err)
		}
		taken[name] = true
	}
	for name, want := range map[string]string{"a.b/c.csv": "a.b/c-1.csv", "a.b/c": "a.b/c-1", ".profile": ".profile-1"} {
		if got := Numbered(name, 1); got != want {
			t.Errorf("%q gave %q", name, got)
		}
	}
}
