package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func readSection(t *testing.T, setting Setting, text string) error {
	t.Helper()
	var top yaml.Node
	if err := yaml.Unmarshal([]byte(text), &top); err != nil {
		t.Fatal(err)
	}
	return setting.section(document{path: "c.yaml", folder: "/etc"}, top.Content[0])
}

func TestExpectIsReadFromTheFileAlone(t *testing.T) {
	t.Setenv("PIECEWISE_FROM", "amqp://broker/")
	t.Setenv("PIECEWISE_HOST", "head-office")
	var got []*Expect
	err := readSection(t, expectSection(&got), `
- {name: 'export-*.csv', by: 06:00, days: 'mon-wed, fri', zone: Europe/Oslo, holidays: [2026-12-25], warn: 30m}
- {name: rates.csv, partner: bank, every: 10m, count: 2, min-size: 1KiB}`)
	want := []*Expect{
		{Name: "export-*.csv", By: "06:00", Days: []string{"mon-wed", "fri"}, Zone: "Europe/Oslo", Holidays: []string{"2026-12-25"}, Warn: 30 * time.Minute},
		{Name: "rates.csv", Partner: "bank", Every: 10 * time.Minute, Count: 2, MinSize: 1024},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesInExpectAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{by: '06:00'}":                                  "name: it is missing",
		"{name: a}":                                      "by: it is missing",
		"{name: '[a', by: '06:00'}":                      "no glob",
		"{name: a, by: 6am}":                             `c.yaml:1: by "6am": use a time of day`,
		"{name: a, by: ['06:00', '18:00']}":              "it takes one value",
		"{name: a, by: '06:00', every: 1h}":              "either by or every",
		"{name: a, every: 10}":                           "with its unit",
		"{name: a, every: 1ms}":                          "from 1s",
		"{name: a, every: 1h, warn: 1h}":                 "shorter than every",
		"{name: a, every: 1h, from: '01:00'}":            "goes with by",
		"{name: a, every: 1h, zone: Oslo}":               "Europe/Oslo",
		"{name: a, every: 1h, days: weekdays}":           "mon-fri",
		"{name: a, every: 1h, holidays: 25.12.2026}":     "2026-12-25",
		"{name: a, every: 1h, count: 0}":                 "1 or more",
		"{name: a, every: 1h, host: ''}":                 "it is empty",
		"- {name: a, every: 1h}\n- {name: a, every: 1h}": "c.yaml:2: expect: an earlier rule",
	} {
		var rules []*Expect
		if said := fmt.Sprint(readSection(t, expectSection(&rules), text)); !strings.Contains(said, want) || strings.Contains(said, "\n") {
			t.Errorf("%q gave %q, want only %q", text, said, want)
		}
	}
}
