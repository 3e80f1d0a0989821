package run

import (
	"context"
	"errors"
	"slices"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/report"
	"github.com/piecewise-mft/piecewise/internal/report/deadline"
	"github.com/piecewise-mft/piecewise/internal/report/health"
	"github.com/piecewise-mft/piecewise/internal/report/history"
	"github.com/piecewise-mft/piecewise/internal/report/notify"
	"github.com/piecewise-mft/piecewise/internal/report/notify/mail"
)

// beside starts what runs beside an agent for its whole life, through restarts and pauses.
// A reload that changes only expect or notify calls stop, and then beside again.
// stop returns report.ErrIncomplete if a single run leaves a late file or a notice behind.
func (a *Agent) beside(ctx context.Context) (stop func() error) {
	if !a.companions.isFromFile || a.attempts.Folder == "" { // a dry run has no history
		return nothingToStop
	}
	ctx, cancel := context.WithCancel(ctx)
	stopDeadlines := a.startDeadlines(ctx)
	stopNotices := a.startNotices(ctx)
	return func() error {
		defer cancel()
		// A receiver that is a daemon never comes to the end of its work, so it takes no last steps.
		if a.role == history.Receiver && a.attempts.IsDaemon {
			cancel()
		}
		// The deadlines end first, so that their last events are sent. Both have logged their errors.
		err := errors.Join(stopDeadlines(), stopNotices())
		isShort := err != nil || a.output.Problems.Count(health.Late) > 0
		if isShort && !a.attempts.IsDaemon {
			return report.ErrIncomplete
		}
		return nil
	}
}

func nothingToStop() error { return nil }

func (a *Agent) startDeadlines(ctx context.Context) (stop func() error) {
	if a.role != history.Receiver {
		return nothingToStop
	}
	if len(a.companions.expect) == 0 {
		a.output.Problems.Replace(health.Late, nil)
		if err := deadline.Forget(a.attempts.Folder); err != nil {
			a.output.Log.Warn("status goes on showing the rules that expect had: " + err.Error())
		}
		return nothingToStop
	}
	receiver := a.settings.receiver
	reporter, _ := report.New(a.output, receiver.Events) // the receiver has checked the address
	var rules []deadline.Rule
	for _, expect := range a.companions.expect {
		rules = append(rules, deadline.Rule(*expect))
		// It is no error, which would refuse the reload that revokes a partner's key.
		isListed := slices.ContainsFunc(receiver.Partners, func(p config.Partner) bool { return p.Name == expect.Partner })
		if expect.Partner != "" && !isListed {
			reporter.Log.Warn("expect names " + expect.Partner + ", which is no partner of this receiver, so its files will be late")
		}
	}
	stopWatching := deadline.Start(ctx, a.attempts.Folder, a.label, rules, reporter)
	return func() error {
		defer reporter.Close()
		return stopWatching()
	}
}

func (a *Agent) startNotices(ctx context.Context) (stop func() error) {
	return notify.Start(ctx, notifyOptions(a.companions.notify), notify.Agent{
		Folder: a.attempts.Folder, Identity: a.attempts.Identity, Role: a.role, Label: a.label, Log: a.output.Problems.Watch(a.output.Log),
	})
}

// checkNotify reads the files that the section names. It connects nowhere.
func checkNotify(n *config.Notify) error {
	err := notifyOptions(n).Check()
	if n != nil && n.Mail != nil {
		err = errors.Join(err, mailServer(n.Mail).Check())
	}
	return err
}

func notifyOptions(n *config.Notify) notify.Options {
	if n == nil {
		return notify.Options{}
	}
	options := notify.Options{Repeats: n.Repeats, Webhook: n.Webhook, SecretFile: n.SecretFile, WebhookEvents: n.Events, MailEvents: n.Events}
	if m := n.Mail; m != nil {
		options.Mailer = mailServer(m).Send
		options.Recipients = m.To
		if len(m.Events) > 0 {
			options.MailEvents = m.Events
		}
	}
	return options
}

func mailServer(m *config.Mail) mail.Server {
	return mail.Server{Address: m.Server, TLS: m.TLS, CAFile: m.CAFile, User: m.User, PasswordFile: m.PasswordFile, From: m.From}
}
