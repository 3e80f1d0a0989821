package receive

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/receive/mend"
	"github.com/piecewise-mft/piecewise/internal/report"
)

func (s *session) openMender() (err error) {
	o := s.options
	s.mender, err = mend.Open(mend.Options{
		State: s.stateFolder(), Aggregator: s.aggregator, Keys: s.keys, Log: s.Log,
		Expire: cmp.Or(o.Expire, aggregator.DefaultExpire), Retain: cmp.Or(o.Retain, aggregator.DefaultRetain),
	})
	return err
}

// consumerError marks an error of the consumer as the queue's, unless the mender's disk has failed.
func consumerError(err error) error {
	if _, isDisk := errors.AsType[mend.DiskError](err); isDisk {
		return err
	}
	return carrier.Error{Err: err}
}

// reportParity ends a one-shot run. Damage that parity has mended is no failure.
func (s *session) reportParity() error {
	mended, err := s.mender.MendedDamage()
	if err != nil {
		return err
	}
	if mended > 0 {
		s.ExcuseDamage(mended)
		s.Log.Info("nothing is lost by the damage: parity has made up for it")
	}
	resend, rebuild, err := s.mender.PiecesToResend()
	if err != nil {
		return err
	}
	if resend > 0 {
		s.MarkIncomplete()
		s.Log.Warn(fmt.Sprintf("%s lost, which is more than the parity can rebuild: status names the %d to resend", report.Count(resend+rebuild, "piece"), resend))
		return nil
	}
	isShort, err := s.mender.IsShort()
	if isShort {
		s.MarkIncomplete()
		s.Log.Warn("pieces are lost, and there is too little parity or room to rebuild them: make room if the disk is full, and else resend what status names, or send the files again")
	}
	return err
}
