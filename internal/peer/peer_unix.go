//go:build unix

package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func (c connection) isOwners() bool {
	if c.isFromThisProcess() {
		return true
	}
	find := c.userByLsof
	if runtime.GOOS == "linux" {
		find = c.userByProc
	}
	uid, found := find()
	return found && (uid == os.Geteuid() || uid == 0)
}

// isFromThisProcess needs nothing of the system, so a program always reaches its own server.
func (c connection) isFromThisProcess() bool {
	// The lowest free descriptor is always the next, so a long gap is the end.
	const longestGap = 4096
	for fd, gap := 0, 0; gap < longestGap; fd++ {
		local, err := syscall.Getsockname(fd)
		if err != nil {
			gap++
			continue
		}
		gap = 0
		if socketAddress(local) != c.client {
			continue
		}
		remote, err := syscall.Getpeername(fd)
		if err == nil && socketAddress(remote) == c.server {
			return true
		}
	}
	return false
}

func socketAddress(address syscall.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// userByProc reads Linux's tables of sockets.
func (c connection) userByProc() (uid int, found bool) {
	// A table that changes while it is read can skip a row.
	const attempts = 3
	for range attempts {
		for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
			if uid, found := c.userInTable(table); found {
				return uid, true
			}
		}
	}
	return 0, false
}

func (c connection) userInTable(path string) (uid int, found bool) {
	const localColumn, remoteColumn, uidColumn, inodeColumn = 1, 2, 7, 9
	table, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer func() { _ = table.Close() }()
	for rows := bufio.NewScanner(table); rows.Scan(); {
		row := strings.Fields(rows.Text())
		// A socket that was closed has no inode, and is listed as root's.
		if len(row) <= inodeColumn || row[inodeColumn] == "0" {
			continue
		}
		if tableAddress(row[localColumn]) == c.client && tableAddress(row[remoteColumn]) == c.server {
			uid, err := strconv.Atoi(row[uidColumn])
			return uid, err == nil
		}
	}
	return 0, false
}

// tableAddress reads "0100007F:1C41": the address as 32-bit words in the machine's byte
// order, and the port.
func tableAddress(text string) netip.AddrPort {
	const wordDigits = 8
	words, portDigits, _ := strings.Cut(text, ":")
	var raw []byte
	for ; len(words) >= wordDigits; words = words[wordDigits:] {
		word, _ := strconv.ParseUint(words[:wordDigits], 16, 32)
		raw = binary.NativeEndian.AppendUint32(raw, uint32(word))
	}
	addr, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// userByLsof asks lsof, which macOS comes with.
func (c connection) userByLsof() (uid int, found bool) {
	const patience = 10 * time.Second
	program := "lsof"
	if runtime.GOOS == "darwin" {
		program = "/usr/sbin/lsof" // A service's PATH may lack it.
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// It fails if it finds nothing, which the empty output says too.
	output, _ := exec.CommandContext(ctx, program, "-nPw", "-Fun", fmt.Sprintf("-iTCP:%d", c.client.Port())).Output()
	return c.userInListing(string(output))
}

// userInListing reads lsof's fields: a line "u501" for a process's user, and then a line
// "n127.0.0.1:50000->127.0.0.1:7233" for each of its sockets.
func (c connection) userInListing(listing string) (uid int, found bool) {
	var user string
	for line := range strings.SplitSeq(listing, "\n") {
		if id, isUser := strings.CutPrefix(line, "u"); isUser {
			user = id
		}
		if line == fmt.Sprintf("n%s->%s", c.client, c.server) {
			uid, err := strconv.Atoi(user)
			return uid, err == nil
		}
	}
	return 0, false
}
