package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestNotifyIsReadFromTheFileAlone(t *testing.T) {
	t.Setenv("PIECEWISE_EVENTS", "events.jsonl")
	var got *Notify
	err := readSection(t, notifySection(&got), `
webhook: https://example.com/hook
secret-file: hook.secret
mail: {server: 'mail.example.com:587', from: a@example.com, to: b@example.com, events: [file-late, trouble]}`)
	want := &Notify{Webhook: "https://example.com/hook", SecretFile: "/etc/hook.secret", Mail: &Mail{
		Server: "mail.example.com:587", From: "a@example.com", To: []string{"b@example.com"}, Events: []string{"fileLate", "trouble"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesInNotifyAreNamedWithoutSecrets(t *testing.T) {
	const mail = "mail: {server: 'h:25', from: a@b, to: c@d, "
	for text, want := range map[string]string{
		"events: fileLate":                                     "webhook: it is missing",
		"webhook: example.com/hunter2":                         "use a whole URL",
		"webhook: https://example.com/hunter2%":                "use a whole URL",
		"webhook: [a/hunter2, b]":                              "it takes one value",
		"{webhook: 'http://h/', events: fileLat}":              "did you mean fileLate?",
		"mail: {server: h, from: a@b, to: c@d}":                "HOST:PORT",
		"mail: {server: 'smtp://u:hunter2@h:25', from: a@b}":   "HOST:PORT",
		"mail: {server: 'h:25', from: a@b}":                    "to: it is missing",
		`mail: {server: 'h:25', from: "a@b\nBcc: e", to: c@d}`: "use one address",
		mail + "user: u}":                                      "password-file: it is missing",
		mail + "password: hunter2}":                            "password-file",
		mail + "user: u, password-file: p, tls: none}":         "in the clear",
	} {
		var settings *Notify
		if said := fmt.Sprint(readSection(t, notifySection(&settings), text)); !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("%q gave %q, want %q", text, said, want)
		}
	}
}
