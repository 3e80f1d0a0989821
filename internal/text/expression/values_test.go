package expression

import (
	"fmt"
	"io/fs"
	"testing"
)

func TestSizesAndRates(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "1000": 1000, "0100": 100, "1,000": 1000, "4MiB": 4 << 20, " 10 mb ": 1e7, "10\u00a0MB": 1e7, "1.5GB": 1.5e9, "4.1MB": 4_100_000, "64k": 64000, "12 B": 12,
		"${10 * MB}": 1e7, "${1.5 * KiB}": 1536, "${KB / 3}": 333, "${2 + 2}MiB": 4 << 20,
	} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("size %q = %d, %v; want %d", text, got, err, want)
		}
		if got, err := ParseRate(text + "/s"); err != nil || got != want {
			t.Errorf("rate %q = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "not a number", "-1": "not a number", "1,5MB": "not a number", "1.000": "not a number", "10Mbit": "not a number", "10MB/min": "not a number",
		"${-MB}": "not a number", "${1 / 0}": "not a number", "99999PiB": "too large", "${fileInfo.size}": "one size for all files",
	} {
		_, err := ParseRate(text)
		wantError(t, text, err, want)
	}
}

func TestEveryModeInEverySpelling(t *testing.T) {
	for want := range fs.ModePerm + 1 {
		octal := fmt.Sprintf("%03o", uint32(want))
		for _, text := range []string{octal, "0" + octal, "0o" + octal, want.String(), want.String()[1:], " " + want.String() + ". "} {
			if got, err := ParseMode(text); err != nil || got != want {
				t.Fatalf("%q = %v, %v", text, got, err)
			}
		}
	}
}

func TestBadModes(t *testing.T) {
	for text, want := range map[string]string{
		"4755": "setuid", "01777": "setuid", "-rwsr-xr-x": "setuid", "rwxr-Sr-x": "setuid", "rwxrwxrwt": "setuid",
		"": "not a mode", "44": "not a mode", "0888": "not a mode", "u+r": "not a mode", "wr-r--r--": "not a mode",
	} {
		_, err := ParseMode(text)
		wantError(t, text, err, want)
	}
}
