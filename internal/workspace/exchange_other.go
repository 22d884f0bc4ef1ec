//go:build !linux && !darwin

package workspace

import "errors"

func exchangeAt(int, string, int, string) error { return errors.ErrUnsupported }
